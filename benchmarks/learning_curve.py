"""The report's forecast for twice the labels, against what twice the labels really give.

For random samples of each large set, the forecast comes from the sample alone. The truth is the
score on rows outside the sample of a model trained on twice as many, less that of one trained on
the sample.
"""

import math

import numpy as np
from common import data

from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus
from taxotune.datasets.splits import NEVER_HELD_OUT, Split, split_rows
from taxotune.datasets.task import Task
from taxotune.experiment.experiment import Experiment
from taxotune.experiment.learning_curve import learning_curve
from taxotune.search_spaces.baselines import FEATURE_DEFAULTS
from taxotune.storage.records import Dataset
from taxotune.storage.settings import SweepSettings

SETS = {
    "banking77/train.csv": DataOptions(),
    "trec/train.csv": DataOptions(levels=("coarse", "fine")),
    "snips/train.csv": DataOptions(),
    "atis/train.csv": DataOptions(),
    "goemotions/train.csv": DataOptions(label="labels"),
    "wild/rtexttools_NYTimes.csv.gz": DataOptions(text=("Title", "Subject"), label="Topic.Code"),
    "wild/netflix_titles.csv": DataOptions(text=("description",), label="genres"),
}
# The forecast and its range were chosen on the seeds 0 and 1.
SIZES, SEEDS = (250, 700, 2000), (2, 3)
FEWEST_FRESH, MOST_FRESH = 1000, 3000
PARAMS = FEATURE_DEFAULTS | {"char_weight": 0.0, "C": 1.0, "strategy": "flat"}


def validated(rows, split):
    dataset = Dataset(rows=rows, task=Task.of(rows), split=split, options=DataOptions())
    experiment = Experiment.of(SweepSettings(), dataset)
    return experiment, experiment.cross_validate("ridge", PARAMS)


def fresh_score(training, fresh):
    folds = np.array([NEVER_HELD_OUT] * len(training) + [0] * len(fresh))
    experiment, predictions = validated(training + fresh, Split(folds))
    return predictions.score(experiment.problem.metric)


def cases():
    for name, options in SETS.items():
        everything = read_corpus(data(name), options).rows
        for size in (size for size in SIZES if 2 * size + FEWEST_FRESH <= len(everything)):
            for seed in SEEDS:
                order = np.random.default_rng([size, seed]).permutation(len(everything))
                rows = [everything[row] for row in order[: 2 * size + MOST_FRESH]]
                sample, double, fresh = rows[:size], rows[: 2 * size], rows[2 * size :]
                experiment, predictions = validated(sample, split_rows(sample, folds=None, seed=0))
                curve = learning_curve(experiment, "ridge", PARAMS, predictions.scores, math.inf)
                yield name, size, curve, fresh_score(double, fresh) - fresh_score(sample, fresh)


if __name__ == "__main__":
    errors, inside = [], []
    for name, size, curve, truth in cases():
        gain, low, high = (curve["forecast"][key] for key in ("gain", "gain_low", "gain_high"))
        print(f"{name:31}{size:5}: {gain:+.3f} ({low:+.3f} to {high:+.3f}), truly {truth:+.3f}")
        errors.append(gain - truth)
        inside.append(low <= truth <= high)
    print(f"Mean error {np.mean(errors):+.4f}, mean absolute error {np.abs(errors).mean():.4f}.")
    print(f"The interval held the truth in {sum(inside)} of {len(inside)} cases.")
