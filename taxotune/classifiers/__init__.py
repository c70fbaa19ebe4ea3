"""What is trained: baselines, encoders, poolers, heads, and the trial that drives them."""
