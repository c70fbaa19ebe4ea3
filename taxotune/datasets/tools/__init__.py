"""What labelling tools export, in whatever file: each module finds the text and labels in it."""
