"""Each family's best config.

python examples/analysis/best_configs.py RUN
"""

import sys

from taxotune import analysis

run = sys.argv[1]
trials = analysis.trials(run)
for family, config in analysis.best_configs(run).items():
    own = trials[trials["family"] == family]
    print(f"{family}: {config['validation_score']:.3f}, the best of {len(own)} trials")
    for name, value in config["params"].items():
        # A parameter that every trial shared says nothing about the search.
        if own[name].nunique() > 1:
            print(f"  {name} = {value}")
