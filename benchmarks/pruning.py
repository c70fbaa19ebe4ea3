"""What leaving out small weights costs a linear model, beside the same model with all of them.

Usage: python -m benchmarks.pruning [LEAST_EFFECT ...]
"""

import random
import sys
import time

import numpy as np

from benchmarks.common import data
from taxotune.classifiers.baselines import gram
from taxotune.classifiers.families import BUILT_IN
from taxotune.classifiers.texts import Texts
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus
from taxotune.experiment.dataset import read_dataset
from taxotune.experiment.experiment import Experiment
from taxotune.storage.settings import SweepSettings

EFFECTS = list(map(float, sys.argv[1:])) or [gram._LEAST_EFFECT]
# Larger sets are not solved by rows, so each is cut down to where that is done.
ROWS = 3200
SETS = {
    "germeval/train.txt": {},
    "trec/train.csv": {"levels": ("coarse", "fine")},
    "banking77/train.csv": {},
    "wild/cooking.valid": {},
}

for name, options in SETS.items():
    every_row = read_corpus(data(name), DataOptions(**options)).rows
    sample = random.Random(0).sample(every_row, min(ROWS, len(every_row)))
    frame = [{"text": row.text, "label": row.labels} for row in sample]
    dataset = read_dataset(SweepSettings(), frame)[0]
    experiment = Experiment.of(SweepSettings(), dataset)
    problem = experiment.problem
    task = dataset.task
    for family in ("svm", "logistic"):
        params = BUILT_IN[family].space(experiment.profile).starts[0]
        params |= {"word_ngrams": 2, "char_ngrams": 5, "char_weight": 0.5, "min_df": 1}
        validation = experiment.cross_validation(family, params)
        validation.run()
        learner, decoder = validation.learner, validation.decoder()
        if not learner.training_rows:
            continue
        rows = dataset.split.held_out_rows(dataset.split.folds - 1)
        score = problem.metric.against(problem.targets[rows], task.taxonomy)
        whole = decoder.decode(learner.score(problem.texts.take(rows)), task)
        by_rows = sum(8 * block.nnz for block in learner.training_rows)
        print(
            f"{name}, {family}: {score(whole):.4f} with all weights, which are "
            f"{4e-6 * learner.features.width * len(task.tree):.0f} MB; by rows "
            f"{(by_rows + learner.weights.nbytes) / 1e6:.0f} MB"
        )
        for least in EFFECTS:
            gram._LEAST_EFFECT = least
            vars(learner).pop("_by_feature", None)
            started = time.process_time()
            size = len(learner.save()["linear.safetensors"])
            seconds = time.process_time() - started
            pruned = decoder.decode(learner.score(Texts.of([dataset.rows[r] for r in rows])), task)
            print(
                f"  at {gram._LEAST_EFFECT:g}: {score(pruned):.4f}, {size / 1e6:.0f} MB, "
                f"{np.mean((pruned == whole).all(axis=1)):.1%} the same, saved in {seconds:.1f} s"
            )
