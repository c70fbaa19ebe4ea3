"""GermEval task B from text alone: Optuna over a scikit-learn pipeline, then taxotune.

Usage: python -m benchmarks.sparse_search OUT

A trial of the peer's fits four fifths of the books, and scores the rest. So does every trial of
taxotune's that is counted here; those that ASHA lets through go on to a second such fold.
"""

import os
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

import taxotune
from benchmarks.common import data, timed_sweep
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus
from taxotune.datasets.taxonomy import Taxonomy

PEER_SECONDS = 600
BOOKS, DEV = data("germeval/train.txt"), data("germeval/dev.txt.gz")
HIERARCHY = data("germeval/hierarchy.txt")


def read_books():
    options = DataOptions(hierarchy=str(HIERARCHY))
    files = [read_corpus(path, options).rows for path in (BOOKS, DEV)]
    tree = Taxonomy.from_paths(path for rows in files for row in rows for path in row.labels)
    return [([r.text for r in rows], tree.encode([r.labels for r in rows])) for rows in files]


def pipeline(trial):
    shared = {"sublinear_tf": True, "min_df": trial.suggest_int("min_df", 1, 3)}
    words = TfidfVectorizer(ngram_range=(1, trial.suggest_int("word_ngrams", 1, 2)), **shared)
    blocks = [words]
    if longest := trial.suggest_categorical("char_ngrams", [0, 4, 5]):
        blocks.append(TfidfVectorizer(analyzer="char_wb", ngram_range=(2, longest), **shared))
    svm = LinearSVC(
        C=trial.suggest_float("C", 0.05, 10, log=True),
        class_weight=trial.suggest_categorical("class_weight", [None, "balanced"]),
    )
    return make_pipeline(make_union(*blocks), OneVsRestClassifier(svm))


def margins(trial, texts, labels, scored_texts):
    """A label that training lacks is never predicted."""
    seen, found = labels.any(axis=0), np.full((len(scored_texts), labels.shape[1]), -np.inf)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        found[:, seen] = pipeline(trial).fit(texts, labels[:, seen]).decision_function(scored_texts)
    return found


def micro_f1(gold, predicted):
    return 2 * (gold & predicted).sum() / (gold.sum() + predicted.sum())


def study_in(out, seed=None):
    return optuna.create_study(
        storage=JournalStorage(JournalFileBackend(str(out / "peer.log"))),
        study_name="peer",
        direction="maximize",
        sampler=optuna.samplers.TPESampler(seed=seed, n_startup_trials=5),
        load_if_exists=True,
    )


def peer_worker(out, seed):
    texts, held_texts, labels, held_labels = train_test_split(
        *read_books()[0], test_size=0.2, random_state=0
    )

    def objective(trial):
        found = margins(trial, texts, labels, held_texts)
        score, cut = max((micro_f1(held_labels, found > c), c) for c in np.arange(-1, 0.2, 0.05))
        trial.set_user_attr("cut", cut)
        return score

    study_in(out, seed).optimize(objective, timeout=PEER_SECONDS)


def peer(out):
    """Its refit is left out of its time, which favours it."""
    study, started, cores = study_in(out), time.monotonic(), os.cpu_count()
    with ProcessPoolExecutor(cores) as pool:
        list(pool.map(peer_worker, [out] * cores, range(cores)))
    seconds, best = time.monotonic() - started, study.best_trial
    (texts, labels), (dev_texts, dev_labels) = read_books()
    predicted = margins(best, texts, labels, dev_texts) > best.user_attrs["cut"]
    return seconds, len(study.trials), 0, micro_f1(dev_labels, predicted)


def ours(out, *flags):
    seconds, trials = timed_sweep(out, BOOKS, "--hierarchy", HIERARCHY, "--budget", "2m", *flags)
    complete = sum(trial["status"] == "complete" for trial in trials)
    # Only an mlp can be stopped before the end of its first fold.
    one_fold = sum(trial["status"] == "pruned" and trial["family"] != "mlp" for trial in trials)
    return (
        seconds,
        complete + one_fold,
        complete,
        taxotune.evaluate(out / "model", DEV, include_seen=True)["micro_f1"],
    )


def main(out):
    out.mkdir(parents=True)
    runs = {
        "Optuna and scikit-learn": peer(out),
        "taxotune": ours(out / "default"),
        "taxotune, linear families": ours(out / "linear", "--families", "svm,ridge,logistic"),
    }
    peer_seconds, peer_trials, *_ = runs["Optuna and scikit-learn"]
    for name, (seconds, trials, both_folds, score) in runs.items():
        ratio = peer_seconds / (peer_trials * seconds)
        print(
            f"{name}: task B {score:.3f} in {seconds:.0f} s; {trials} trials, "
            f"{trials * ratio:.1f} times the peer's rate; {both_folds} on both folds, "
            f"{both_folds * ratio:.1f} times"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
