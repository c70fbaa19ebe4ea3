"""Records learning curves for `allocation` to replay. No search chooses or stops these trials.

Usage: python -m benchmarks.curves germeval|trec OUT.jsonl

Each family runs its starting configs and then configs drawn at random, all to the end, on one core.
Fine-tuning also runs the cut-down forms of its first config. To keep that affordable, the one
encoder is MiniLM, and TREC trains on 1,500 questions and is scored on 1,000 others.
"""

import json
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import cache
from itertools import accumulate

import pandas as pd

from benchmarks.common import MINILM, data
from taxotune.search_spaces.encoders import find_encoder
from taxotune.trainables.families import family_named
from taxotune.trainables.learner import Context
from taxotune.trainables.threads import limited_threads
from taxotune.trainables.validation import Problem, Validation
from taxotune.tuning.dataset import profile_of, read_dataset
from taxotune.tuning.planning.study import Study
from taxotune.tuning.settings import SharedSettings

SPARSE = {"svm": 24, "ridge": 24, "logistic": 24, "knn": 24, "forest": 6, "mlp": 8}
DRAWS = {"germeval": SPARSE, "trec": SPARSE | {"embedding": 24, "bert": 14}}


@cache
def prepared(name):
    """The dataset's problem and profile."""
    if name == "germeval":
        dataset, _ = read_dataset(SharedSettings(), data("germeval/train.txt"))
    else:
        table = pd.read_csv(data("trec/train.csv")).sample(2500, random_state=0)
        dataset, _ = read_dataset(
            SharedSettings(levels=("coarse", "fine")), table[:1500], table[1500:]
        )
    profile = profile_of(dataset, [find_encoder(MINILM)], gpu=False, threads=1)
    return Problem.of(dataset, "micro_f1"), profile


def configs(family, profile, draws):
    space = family.space(profile)
    for params in space.starts:
        yield "start", params
    if family.slow:
        cuts = accumulate(space.allowed_economies(), dict.__or__, initial=space.starts[0])
        for params in {json.dumps(params): params for params in cuts}.values():
            if params not in space.starts:
                yield "cut", params
    study = Study(replace(space, variations=[]), seed=0, random_trials=draws)
    study.propose()
    for _ in range(draws):
        yield "random", study.propose()


def recorded(name, trials):
    problem, lines = prepared(name)[0], []
    for family, kind, params in trials:
        validation = Validation(problem, family_named(family), params, Context(problem.task))
        started, passed = time.process_time(), []
        with limited_threads(1):
            while not validation.complete:
                validation.climb()
                passed.append(time.process_time() - started)
        trial = {"family": family, "kind": kind, "params": params, "curve": validation.curve}
        lines.append(json.dumps(trial | {"passed": passed}) + "\n")
    return lines


def main(name, out):
    tasks = []
    for family, draws in DRAWS[name].items():
        own = [(family, *pair) for pair in configs(family_named(family), prepared(name)[1], draws)]
        # A cheap family stays in one process, so that it pays for its shared work once.
        tasks += [[trial] for trial in own] if family_named(family).slow else [own]
    with ProcessPoolExecutor(2) as pool, open(out, "w", buffering=1) as file:
        for lines in pool.map(recorded, [name] * len(tasks), tasks):
            file.writelines(lines)


if __name__ == "__main__":
    main(*sys.argv[1:])
