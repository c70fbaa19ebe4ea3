"""Luo et al.'s comparison with BERT-base, on as many COVID-Q questions as the paper had of its own.

Usage: python -m benchmarks.luo published|tuned [SEED...] [--trials N]

Each seed draws 662 questions, and holds out a quarter for the test. `published` trains the
preset's own configs. `tuned` gives each family, with taxotune's head, N trials on one fold.
"""

import argparse
import random
import warnings
from pathlib import Path

import optuna
import pandas as pd

import taxotune
from benchmarks.common import data, read_csv
from benchmarks.wild import frame
from taxotune import trainables
from taxotune.errors import Note
from taxotune.inference.model_run import run_model
from taxotune.metrics.scores import Metric

QUESTIONS = 662
FAMILIES = ("svm", "bert", "bert-attention")
PRESET = Path(__file__).parents[1] / "examples/luo-2020.yaml"
BERT_BASE = "google-bert/bert-base-uncased"


def tuned(experiment, family, trials):
    """On one fold, since five would take five times as long."""
    rows = frame(experiment.data.rows).sample(frac=1, random_state=0)
    cut = len(rows) // 5
    inner = taxotune.Experiment(rows[cut:], validation=rows[:cut], encoder=BERT_BASE)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.enqueue_trial(inner.space(family).starts[0])
    study.optimize(trainables.objective(inner, family), n_trials=trials)
    return study.best_params


def accuracies(how, seed, trials):
    rows = read_csv(data("covidq/train.csv")) + read_csv(data("covidq/test.csv"))
    drawn = pd.DataFrame(random.Random(seed).sample(rows, QUESTIONS))
    options = {"preset": PRESET} if how == "published" else {"encoder": BERT_BASE}
    experiment = taxotune.Experiment(drawn, seed=seed, test_share=0.25, **options)
    test = experiment.data.test_rows
    for family in FAMILIES:
        given = tuned(experiment, family, trials) if how == "tuned" and trials > 1 else {}
        predictor = experiment.train(family, experiment.completed(family, given), seed=seed)
        accuracy = run_model(predictor, test).predictions.score(Metric("accuracy"))
        print(f"{how}, seed {seed}, {family}: {accuracy:.3f} on {len(test)} rows", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("how", choices=["published", "tuned"])
    parser.add_argument("seeds", nargs="*", type=int, default=[0, 1, 2])
    parser.add_argument("--trials", type=int, default=10)
    given = parser.parse_args()
    warnings.simplefilter("ignore", Note)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    for seed in given.seeds:
        accuracies(given.how, seed, given.trials)
