"""What is kept: the only code that knows the sweep and model folders."""
