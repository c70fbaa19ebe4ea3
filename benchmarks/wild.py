"""taxotune beside word and character TF-IDF under a linear SVM, on files from many sources.

Usage: python -m benchmarks.wild OUT_FOLDER CPUS [FILE ...]
Each file of $TAXOTUNE_DATA/wild is split 75/25. taxotune gets five minutes.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score
from sklearn.model_selection import train_test_split
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import taxotune
from benchmarks.common import data
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus
from taxotune.datasets.task import Task

FILES = {
    "senti4sd_test.csv": DataOptions(no_header=True, text=("3",), label="2"),
    "indonesian_film_tweets.csv": DataOptions(text=("Text Tweet",), label="sentiment"),
    "steam_aspects_test.csv": DataOptions(text=("review",), one_hot="label_*"),
    "movielens_movies.csv": DataOptions(text=("title",), label="genres"),
    "netflix_titles.csv": DataOptions(text=("description",), label="genres"),
    "hint3_powerplay11_train.csv": DataOptions(text=("sentence",)),
    "rtexttools_NYTimes.csv.gz": DataOptions(text=("Title", "Subject"), label="Topic.Code"),
    "cooking.valid": DataOptions(),
}


def peer_score(task, training, test):
    features = make_union(
        TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True),
        TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True),
    )
    model = make_pipeline(features, OneVsRestClassifier(LinearSVC()))
    targets = task.targets(training)
    seen = np.flatnonzero(targets.any(axis=0))
    model.fit([row.text for row in training], targets[:, seen])
    margins = np.full((len(test), targets.shape[1]), -np.inf)
    margins[:, seen] = model.decision_function([row.text for row in test])
    best = margins == margins.max(axis=1, keepdims=True)
    return f1_score(
        task.targets(test), best | ((margins > 0) & (not task.single_path)), average="micro"
    )


def frame(rows):
    return pd.DataFrame({"text": row.text, "label": list(map(list, row.labels))} for row in rows)


def split_file(name):
    rows = read_corpus(data(f"wild/{name}"), FILES[name]).rows
    return train_test_split(rows, test_size=0.25, random_state=0)


def main(out, cpus, *names):
    for name in names or FILES:
        training, test = split_file(name)
        result = taxotune.sweep(frame(training), Path(out, name), budget="5m", cpus=int(cpus))
        ours = taxotune.evaluate(Path(out, name, "model"), frame(test), include_seen=True)[
            "micro_f1"
        ]
        peer = peer_score(Task.of(training + test), training, test)
        winner = repr(result).splitlines()[0]
        print(f"| {name} | {len(test)} | {peer:.3f} | {ours:.3f} | {winner} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
