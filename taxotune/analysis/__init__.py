"""What was learnt: best configs, categories, levels, ensemble, percentile, report."""
