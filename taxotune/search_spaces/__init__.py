"""What may be tried: each family's ranges, starting configs and cost."""
