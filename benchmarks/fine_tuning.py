"""The fine-tuned families at their starting configs, beside `kernel` on the same encoder.

Usage: python -m benchmarks.fine_tuning few|many [--encoder NAME] [--systems A,B]

`few` takes some hundreds of rows of each set, and `many` 2,500. Each config trains once, on one
core, and is scored on up to 500 further rows. No row is from a test file.
"""

import argparse
import random
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import pandas as pd

import taxotune
from benchmarks.common import MINILM
from benchmarks.table import VALIDATION_ROWS, rows_of
from benchmarks.wild import frame
from taxotune.classifiers.threads import limited_threads

# With ten texts a label, or about as few.
FEW = {"trec": 500, "banking": 770, "goemotions": 280, "atis": 200, "hint3": 220, "nytimes": 270}
MANY = dict.fromkeys(["trec", "banking", "goemotions", "atis", "tweets", "movielens"], 2500)
ZERO = {"head_start": "zero", "learning_rate": 5e-4, "head_learning_rate": 1e-2}
SYSTEMS = {
    "kernel": ("kernel", {"int8": False}),
    "bert-attention": ("bert-attention", {}),
    "bert": ("bert", {}),
    "from-zero": ("bert-attention", ZERO),
}


def measured(encoder, systems, name, count):
    warnings.simplefilter("ignore", taxotune.Note)
    rows = rows_of(name)
    rows = random.Random(1).sample(rows, min(len(rows), count + VALIDATION_ROWS))
    experiment = taxotune.Experiment(
        frame(rows[:count]), validation=frame(rows[count:]), encoder=encoder
    )
    found = []
    for system in systems:
        experiment.family(SYSTEMS[system][0]).learner_class()
        started = time.process_time()
        with limited_threads(1):
            score = experiment.cross_validate(*SYSTEMS[system]).score(experiment.problem.metric)
        found.append(
            {"set": name, "system": system, "f1": score, "seconds": time.process_time() - started}
        )
    return found


def main(given):
    sizes, systems = {"few": FEW, "many": MANY}[given.size], given.systems.split(",")
    with ProcessPoolExecutor(2) as pool:
        by_set = pool.map(partial(measured, given.encoder, systems), sizes, sizes.values())
        runs = pd.DataFrame([run for runs in by_set for run in runs])
    scores = runs.pivot(index="system", columns="set", values="f1")
    gains = scores - scores.loc[systems[0]]
    summary = {"mean": scores.mean(axis=1), "gain": gains.mean(axis=1), "error": gains.sem(axis=1)}
    seconds = runs.groupby("system")["seconds"].mean()
    print(scores.assign(**summary, seconds=seconds).round(3).to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("size", choices=["few", "many"])
    parser.add_argument("--encoder", default=MINILM)
    parser.add_argument("--systems", default=",".join(SYSTEMS))
    main(parser.parse_args())
