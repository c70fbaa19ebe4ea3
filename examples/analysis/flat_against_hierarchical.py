"""Whether a hierarchical head beats a flat one, on the same folds and at each level.

python examples/analysis/flat_against_hierarchical.py FILE [FAMILY] [ENCODER]

FILE has the columns text and label, with labels such as "billing > refund".
"""

import sys

import taxotune

family = sys.argv[2] if len(sys.argv) > 2 else "bert"
experiment = taxotune.Experiment(sys.argv[1], encoder=sys.argv[3:])
heads = experiment.space(family).ranges["head"].values
flat = experiment.cross_validate(family, {"head": "flat"})
for head in [head for head in heads if head != "flat"]:
    predictions = experiment.cross_validate(family, {"head": head})
    for level in range(1, len(flat.taxonomy.levels) + 1):
        metric = f"level{level}.micro_f1"
        gain = predictions.estimate(metric).minus(flat.estimate(metric))
        low, high = gain.interval
        print(f"{head} against flat, level {level}: {gain.value:+.3f} ({low:+.3f} to {high:+.3f})")
