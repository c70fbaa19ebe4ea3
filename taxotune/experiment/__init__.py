"""One experiment: its settings, rows, folds and encoders, and all that trains on them."""
