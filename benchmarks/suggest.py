"""Rows from `suggest` against as many random rows, as further training data.

Each seed draws a few texts a label to start from. The other training rows are the pool, with their
labels hidden. The figure is accuracy on the test file. The family runs on its first config.

    python benchmarks/suggest.py FAMILY [SET ...]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from common import data

import taxotune

# The folder, its label columns, texts a label at the start, and rows added.
SETS = {
    "banking77": (["label"], 5, 385),
    "trec": (["coarse", "fine"], 5, 250),
    "snips": (["label"], 5, 35),
}
SEEDS = 5


def read(name, part):
    table = pd.read_csv(data(f"{name}/{part}.csv"), dtype=str, keep_default_na=False)
    return pd.DataFrame(
        {"text": table["text"], "label": table[SETS[name][0]].agg(" > ".join, axis=1)}
    )


def accuracies(family, name, seed, home):
    """At the start, with random rows, and with suggested rows."""
    _, per_label, count = SETS[name]
    rows, test = read(name, "train").sample(frac=1, random_state=seed), read(name, "test")
    start = rows.groupby("label").head(per_label)
    pool = rows.drop(start.index)
    (config := home / "config.yaml").write_text(f"family: {family}\nthreads: 1\nfolds: 2")

    def accuracy(step, more):
        taxotune.train(config, home / step, data=pd.concat([start, more]))
        return taxotune.evaluate(home / step, test)["accuracy"]

    before = accuracy("start", pool[:0])
    picked = taxotune.suggest(home / "start", pool[["text"]], count=count)
    at_random = accuracy("random", pool.sample(count, random_state=seed))
    return before, at_random, accuracy("suggested", pool.iloc[picked["row"] - 1])


def main(family, *names):
    for name in names or SETS:
        found = []
        for seed in range(SEEDS):
            with tempfile.TemporaryDirectory() as home:
                found.append(accuracies(family, name, seed, Path(home)))
        start, at_random, suggested = 100 * np.transpose(found)
        print(
            f"{name:10} start {start.mean():.1f}, random {at_random.mean():.1f}, suggested "
            f"{suggested.mean():.1f}; gains {np.round(suggested - at_random, 1).tolist()}",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
