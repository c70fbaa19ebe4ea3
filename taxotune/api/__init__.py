"""Every command as a function. `taxotune` exports these, each imported on first use."""
