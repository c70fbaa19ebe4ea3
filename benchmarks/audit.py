"""Planted label errors found by `audit`, beside cleanlab over TF-IDF logistic regression.

One label in twenty is changed, to any other or to a sibling. The figure is the share of planted
errors among as many top suspects. Needs `pip install cleanlab`. Flags after ROWS go to the sweep.

    python benchmarks/audit.py ROWS --budget 2m
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from cleanlab.rank import get_label_quality_scores
from common import data, timed_sweep
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold

import taxotune

SETS = {
    "BANKING77": ("banking77/train.csv", ["label"]),
    "TREC": ("trec/train.csv", ["coarse", "fine"]),
    "NYTimes": ("wild/rtexttools_NYTimes.csv.gz", ["Topic.Code"]),
}


def sample(name, rows):
    file, levels = SETS[name]
    dialect = {"sep": ";", "encoding": "latin-1"} if name == "NYTimes" else {}
    table = pd.read_csv(data(file), dtype=str, na_filter=False, **dialect)
    table = table.sample(min(rows, len(table)), random_state=1, ignore_index=True)
    text = table["text"] if "text" in table else table["Title"] + "\n" + table["Subject"]
    return pd.DataFrame({"text": text, "label": table[levels].agg(" > ".join, axis=1)})


def siblings(table):
    """The labels under the same parent or, in a flat set, the three with the most alike texts."""
    texts = table.groupby("label")["text"].agg(" ".join)
    names, words = texts.index, TfidfVectorizer(sublinear_tf=True).fit_transform(texts)
    alike = (words @ words.T).toarray()
    return {
        name: [other for other in names if other != name and other[:3] == name[:3]]
        if " > " in name
        else names[np.argsort(-alike[index])[1:4]].tolist()
        for index, name in enumerate(names)
    }


def planted(table, kind):
    random, labels = np.random.default_rng(1), sorted(set(table["label"]))
    wrong, near = random.choice(len(table), len(table) // 20, replace=False), siblings(table)
    noisy = table.copy()
    for row in wrong:
        own = table["label"][row]
        others = near[own] if kind == "sibling" else [label for label in labels if label != own]
        noisy.loc[row, "label"] = random.choice(others)
    return noisy, wrong


def by_cleanlab(table):
    """Its rankings under two penalties and two of its scores. The best of the four counts."""
    names, labels = np.unique(table["label"], return_inverse=True)
    words = TfidfVectorizer(sublinear_tf=True).fit_transform(table["text"])
    for penalty in (1, 30):
        probabilities = np.zeros((len(table), len(names)))
        for training, held_out in KFold(5, shuffle=True, random_state=0).split(words):
            model = LogisticRegression(C=penalty, max_iter=300).fit(
                words[training], labels[training]
            )
            probabilities[np.ix_(held_out, model.classes_)] = model.predict_proba(words[held_out])
        for method in ("self_confidence", "normalized_margin"):
            yield np.argsort(get_label_quality_scores(labels, probabilities, method=method))


def by_audit(table, flags):
    with tempfile.TemporaryDirectory() as home:
        table.to_csv(file := Path(home, "train.csv"), index=False)
        timed_sweep(Path(home, "sweep"), file, *flags)
        found = taxotune.audit(Path(home, "sweep"))
    return found.suspects["row"].to_numpy() - 1, found.weights


if __name__ == "__main__":
    for name in SETS:
        for kind in ("random", "sibling"):
            table, wrong = planted(sample(name, int(sys.argv[1])), kind)
            ours, weights = by_audit(table, sys.argv[2:])
            audit, *peer = (
                np.isin(r[: len(wrong)], wrong).mean() for r in [ours, *by_cleanlab(table)]
            )
            print(
                f"{name:10} {kind:8} audit {audit:.3f}, cleanlab {max(peer):.3f}, by {weights}",
                flush=True,
            )
