"""How strategies, heads and decoding rules compare at each level, on validation rows.

Usage: python -m benchmarks.hierarchy germeval|trec
Each line changes one parameter of a family's first starting config.
"""

import os
import sys
from pathlib import Path

from taxotune.classifiers.families import family_named
from taxotune.classifiers.learner import Context
from taxotune.experiment.cross_validation import CrossValidation, Problem
from taxotune.experiment.dataset import profile_of, read_dataset
from taxotune.metrics.decoding import RULES
from taxotune.metrics.scores import Metric
from taxotune.search_spaces.bert import HEAD_NAMES
from taxotune.search_spaces.encoders import find_encoder
from taxotune.storage.settings import SharedSettings

STRATEGIES = [
    ("svm", {"blend": 0}),
    ("svm", {"blend": 0.5}),
    ("svm", {"strategy": "local", "blend": 0}),
]
RUNS = {
    "germeval": (
        "germeval/train.txt",
        SharedSettings(),
        STRATEGIES
        + [("svm", {"decoding": rule}) for rule in RULES]
        + [("mlp", {"head": head}) for head in HEAD_NAMES],
    ),
    "trec": (
        "trec/train.csv",
        SharedSettings(levels=("coarse", "fine")),
        STRATEGIES
        + [(name, {"head": head}) for name in ("mlp", "embedding") for head in HEAD_NAMES],
    ),
}

file, settings, runs = RUNS[sys.argv[1]]
data, _ = read_dataset(settings, Path(os.environ["TAXOTUNE_DATA"], file))
encoders = [find_encoder("sentence-transformers/all-MiniLM-L6-v2")]
problem, profile = Problem.of(data, "micro_f1"), profile_of(data, encoders, gpu=False, threads=1)
for name, change in runs:
    family = family_named(name)
    validation = CrossValidation(
        problem, family, family.space(profile).starts[0] | change, Context(data.task)
    )
    levels = range(1, len(data.task.tree.levels) + 1)
    scores = [validation.run(), *(validation.score_by(Metric("micro_f1", n)) for n in levels)]
    print(f"| {name} | {change} |", *(f"{score:.3f} |" for score in scores), flush=True)
