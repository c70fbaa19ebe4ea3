"""Where a sweep's jobs run: on Ray Tune, or in this process."""
