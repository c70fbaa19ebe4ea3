"""How strategies, heads and decoding rules compare at each level, on validation rows.

Usage: python -m benchmarks.hierarchy germeval|trec
Each line changes one parameter of a family's first starting config.
"""

import os
import sys
from pathlib import Path

from taxotune.experiment.dataset import read_dataset
from taxotune.experiment.experiment import Experiment
from taxotune.metrics.decoding import RULES
from taxotune.metrics.scores import Metric
from taxotune.search_spaces.bert import HEAD_NAMES
from taxotune.search_spaces.encoders import find_encoder
from taxotune.storage.settings import SweepSettings

STRATEGIES = [
    ("svm", {"blend": 0}),
    ("svm", {"blend": 0.5}),
    ("svm", {"strategy": "local", "blend": 0}),
]
RUNS = {
    "germeval": (
        "germeval/train.txt",
        SweepSettings(),
        STRATEGIES
        + [("svm", {"decoding": rule}) for rule in RULES]
        + [("mlp", {"head": head}) for head in HEAD_NAMES],
    ),
    "trec": (
        "trec/train.csv",
        SweepSettings(levels=("coarse", "fine")),
        STRATEGIES
        + [(name, {"head": head}) for name in ("mlp", "embedding") for head in HEAD_NAMES],
    ),
}

file, settings, runs = RUNS[sys.argv[1]]
data, _ = read_dataset(settings, Path(os.environ["TAXOTUNE_DATA"], file))
encoders = [find_encoder("sentence-transformers/all-MiniLM-L6-v2")]
experiment = Experiment(settings, data, encoders)
for name, change in runs:
    predictions = experiment.cross_validate(name, experiment.space(name).starts[0] | change)
    levels = [None, *range(1, len(data.task.tree.levels) + 1)]
    scores = [predictions.score(Metric("micro_f1", level)) for level in levels]
    print(f"| {name} | {change} |", *(f"{score:.3f} |" for score in scores), flush=True)
