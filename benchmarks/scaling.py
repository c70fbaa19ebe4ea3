"""How a family's first trial grows from a tenth of GoEmotions to all of it, on one core.

Usage: python -m benchmarks.scaling [FAMILY ...]
The time is for counting features, training on four fifths, and scoring and decoding the rest.
"""

import sys
import time

import numpy as np

from benchmarks.common import MINILM, data
from taxotune.classifiers.threads import limited_threads
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus
from taxotune.datasets.splits import NEVER_HELD_OUT, Split
from taxotune.datasets.task import Task
from taxotune.experiment.experiment import Experiment
from taxotune.search_spaces.encoders import find_encoder
from taxotune.storage.records import Dataset
from taxotune.storage.settings import SweepSettings

OPTIONS = DataOptions(label="labels")


def dataset(rows):
    split = Split(np.where(np.arange(len(rows)) % 5, NEVER_HELD_OUT, 0))
    return Dataset(rows=rows, task=Task.of(rows), split=split, options=OPTIONS)


def trial_seconds(name, params, own):
    experiment = Experiment.of(SweepSettings(), own)
    started = time.perf_counter()
    with limited_threads(1):
        experiment.cross_validate(name, params)
    return time.perf_counter() - started


def main(names):
    rows = read_corpus(data("goemotions/train.csv"), OPTIONS).rows
    few, tenth, whole = dataset(rows[:200]), dataset(rows[::10]), dataset(rows)
    experiment = Experiment.of(SweepSettings(), whole, [find_encoder(MINILM)])
    for name in names:
        params = experiment.space(name).starts[0]
        _, small, large = (trial_seconds(name, params, own) for own in (few, tenth, whole))
        print(f"{name}: {small:.1f} s, then {large:.1f} s: {large / small:.1f} times", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:] or ["svm", "ridge", "logistic", "knn", "forest", "mlp"])
