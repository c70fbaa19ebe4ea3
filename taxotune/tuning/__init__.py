"""The sweep: one driver, its sampler, scheduler and budget, and where its jobs run."""
