"""Rebuilds table.csv: the scores and times of the same configs on many sets of data.

Usage: python -m benchmarks.table [OUT.csv]
Sets that the file already holds are skipped, so delete it to start afresh.

No search chooses or stops these trials, and each has one core. `starts` learns the starting configs
from the table, and `fine_tuning` measures those of `bert` and `bert-attention`.
No row comes from a test file, nor from the quarter of
a wild file that `wild` scores on.
"""

import csv
import json
import math
import random
import sys
import time
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from benchmarks.common import MINILM, MPNET, data
from benchmarks.wild import FILES, frame, split_file
from taxotune.classifiers.families import family_named
from taxotune.classifiers.texts import Cache
from taxotune.classifiers.threads import limited_threads
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus
from taxotune.experiment.dataset import read_dataset
from taxotune.experiment.experiment import Experiment
from taxotune.search_spaces.encoders import find_encoder
from taxotune.storage.settings import SweepSettings

TABLE = Path(__file__).with_suffix(".csv")
VALIDATION_ROWS = 500
SPARSE, FROZEN, TUNED = range(3)
# The file, the training rows, and the dearest kind of family that is affordable on them.
SETS = {
    "trec": ("trec/train.csv", 900, TUNED),
    "banking": ("banking77/train.csv", 600, TUNED),
    "tweets": ("tweets/train.jsonl", 400, TUNED),
    "goemotions": ("goemotions/train.csv", 500, TUNED),
    "senti4sd": ("senti4sd_test.csv", 300, TUNED),
    "nytimes": ("rtexttools_NYTimes.csv.gz", 500, FROZEN),
    "atis": ("atis/train.csv", 400, TUNED),
    "hint3": ("hint3_powerplay11_train.csv", 220, TUNED),
    "snips": ("snips/train.csv", 140, TUNED),
    "netflix": ("netflix_titles.csv", 500, FROZEN),
    "movielens": ("movielens_movies.csv", 1000, FROZEN),
    "cooking": ("cooking.valid", 700, FROZEN),
    "germeval": ("germeval/train.txt", 1400, SPARSE),
    "hyperpartisan": ("hyperpartisan/train.jsonl.gz", 400, SPARSE),
    "goemotions-large": ("goemotions/train.csv", 4000, SPARSE),
    "banking-large": ("banking77/train.csv", 3000, SPARSE),
}
OPTIONS = {
    "trec/train.csv": DataOptions(levels=("coarse", "fine")),
    "hyperpartisan/train.jsonl.gz": DataOptions(label="labels"),
    "goemotions/train.csv": DataOptions(label="labels"),
}


def drawn(count, **ranges):
    """The family's default, and random changes to it. A tuple is a range on a log scale."""
    chance = random.Random(0)

    def draw(values):
        if isinstance(values, list):
            return chance.choice(values)
        value = math.exp(chance.uniform(*map(math.log, values)))
        return round(value) if isinstance(values[1], int) else float(f"{value:.2g}")

    return [{}, *({name: draw(values) for name, values in ranges.items()} for _ in range(count))]


FEATURES = {
    "word_ngrams": [1, 2, 3],
    "char_ngrams": [4, 5],
    "char_weight": [0.0, 0.3, 0.5, 0.7, 0.9],
}
BALANCED = FEATURES | {"balance": [0.0, 0.3, 0.6, 1.0]}
NETWORK = {"rare_labels": ["none", "weights", "oversample"], "dropout": [0.0, 0.2, 0.4, 0.6]}
BRIEF = {"epochs": 3, "trained_layers": 0.5}
CONFIGS = {
    "svm": drawn(20, C=(0.05, 30.0), **BALANCED),
    "ridge": drawn(16, C=(0.05, 30.0), **FEATURES),
    "logistic": drawn(16, C=(1.0, 600.0), **BALANCED),
    "knn": drawn(12, neighbours=(1, 100), sharpness=[0.0, 1.0, 2.0, 4.0, 6.0], **FEATURES),
    "forest": drawn(3, min_leaf=[1, 2], feature_factor=(0.3, 3.0), char_weight=[0.0, 0.5]),
    "mlp": drawn(5, learning_rate=(5e-4, 2e-2), weight_decay=(1e-3, 1.0), **NETWORK),
    "static": [{}, {"label_names": False}, {"char_weight": 0.0}],
    "kernel": [
        {"encoder": encoder} | change
        for encoder in (MINILM, MPNET)
        for change in ({}, {"label_names": False}, {"char_weight": 0.0})
    ],
    "embedding": drawn(
        8, hidden=[0, 256, 768], learning_rate=(2e-4, 2e-2), weight_decay=(1e-2, 10.0), **NETWORK
    ),
    "prototype": [BRIEF | {"learning_rate": rate} for rate in (3e-4, 1e-4)],
}


def rows_of(name):
    file = SETS[name][0]
    if file in FILES:
        return split_file(file)[0]
    return read_corpus(data(file), OPTIONS.get(file, DataOptions())).rows


def experiment_on(name, cache):
    rows, count = rows_of(name), SETS[name][1]
    rows = random.Random(0).sample(rows, min(len(rows), count + VALIDATION_ROWS))
    dataset, _ = read_dataset(SweepSettings(), frame(rows[:count]), frame(rows[count:]))
    encoders = [find_encoder(MINILM), find_encoder(MPNET)]
    return Experiment.of(SweepSettings(), dataset, encoders, cache=cache)


class TimedCache(Cache):
    seconds = 0.0

    def get(self, key, compute):
        started, before = time.process_time(), self.seconds
        value = super().get(key, compute)
        self.seconds = before + time.process_time() - started
        return value


def kind_of(family):
    return TUNED if family.slow else FROZEN if family.wants_gpu else SPARSE


def recorded(name):
    """The time of work that a sweep would do once, such as embedding, is kept apart by its key."""
    cache = TimedCache()
    experiment = experiment_on(name, cache)
    profile = experiment.profile
    paid = set()
    rows = []
    for family_name, changes in CONFIGS.items():
        family = family_named(family_name)
        for change in changes if kind_of(family) <= SETS[name][2] else []:
            params = family.space(profile).completed(change, family_name)
            cost = family.cost(params, profile)
            pieces = {cost.setup_key: cost.setup, **cost.shared_setup}
            uncached = {key: work for key, work in pieces.items() if key and key not in paid}
            validation = experiment.cross_validation(family_name, params)
            started, cache.seconds, passed = time.process_time(), 0.0, []
            with limited_threads(1):
                while not validation.complete:
                    validation.run_next_rung()
                    passed.append(time.process_time() - started - bool(uncached) * cache.seconds)
            scale = uncached and cache.seconds / sum(uncached.values())
            shared = {key: round(work * scale, 2) for key, work in uncached.items()}
            paid.update(uncached)
            scores, seconds = [round(s, 4) for s in validation.curve], [round(s, 2) for s in passed]
            rows.append([name, family_name, changes.index(change)])
            rows[-1] += map(json.dumps, (scores, seconds, shared))
    return rows


def read_table(path=TABLE):
    """By set and family, a record for each of the family's `CONFIGS`."""
    table = {}
    with open(path, newline="") as file:
        for row in csv.DictReader(file):
            record = {key: json.loads(row[key]) for key in ("scores", "seconds", "shared")}
            table.setdefault(row["set"], {}).setdefault(row["family"], []).append(record)
    return table


def main(out=TABLE):
    with ProcessPoolExecutor(2) as pool, open(out, "a", newline="", buffering=1) as file:
        writer = csv.writer(file, lineterminator="\n")
        if not file.tell():
            writer.writerow(["set", "family", "config", "scores", "seconds", "shared"])
        jobs = [pool.submit(recorded, name) for name in SETS if name not in read_table(out)]
        for job in as_completed(jobs):
            writer.writerows(job.result())


if __name__ == "__main__":
    main(*sys.argv[1:])
