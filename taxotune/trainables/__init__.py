"""A job of an experiment as Ray Tune runs it."""
