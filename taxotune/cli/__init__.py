"""Thin commands over the Python API, in files with the same names as those of `api`."""
