"""Texts a second beside the plain pipelines, and the memory of `taxotune predict`.

Usage: python -m benchmarks.predicting OUT
Both sides have the same features or encoder, are loaded already, and give labels. They take three
turns each, and the median counts.
"""

import csv
import subprocess
import sys
import time
import warnings
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import transformers
import yaml
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

import taxotune
from benchmarks.common import MINILM, command, data
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus
from taxotune.datasets.task import Task

WORDS_ALONE = {"tokens": "words", "word_ngrams": 1, "char_weight": 0}


def trained(out, rows, family, params):
    frame = pd.DataFrame({"text": [r.text for r in rows], "label": [r.labels for r in rows]})
    config = out.with_suffix(".yaml")
    config.write_text(yaml.safe_dump({"family": family, "params": params, "folds": 2}))
    taxotune.train(config, out, data=frame)
    return taxotune.load(out)


def scikit_learn(rows, characters):
    blocks = [TfidfVectorizer(ngram_range=(1, 1 + characters), sublinear_tf=True)]
    blocks += [TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5))] * characters
    # A rough fit predicts as fast as a good one.
    pipeline = make_pipeline(make_union(*blocks), OneVsRestClassifier(LinearSVC(max_iter=1)))
    with warnings.catch_warnings(action="ignore"):
        return pipeline.fit([row.text for row in rows], Task.of(rows).targets(rows)).predict


def compare(name, texts, ours, peer):
    def speed(predict):
        started = time.perf_counter()
        predict(texts)
        return len(texts) / (time.perf_counter() - started)

    speeds = np.median([[speed(ours), speed(peer)] for _ in range(3)], axis=0)
    print(f"{name}: {speeds[0]:,.0f} against {speeds[1]:,.0f}, {speeds[0] / speeds[1]:.2f} times")


def peak_memory(model, texts, count):
    with open(file := model.with_suffix(".csv"), "w", newline="") as written:
        csv.writer(written).writerows([text] for text in ["text", *islice(cycle(texts), count)])
    arguments = command("predict", model, file, "--out", model.with_suffix(".jsonl"))
    process, peak = psutil.Popen(arguments, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.05)
    print(f"predict on {count:,} rows: {peak / 1e6:.0f} MB")


def main(out):
    out.mkdir(parents=True)
    comments = DataOptions(label="labels")
    for name, files, options in [
        ("germeval", ["train.txt", "dev.txt.gz"], DataOptions()),
        ("goemotions", ["validation.csv", "train.csv"], comments),
    ]:
        rows, others = (read_corpus(data(f"{name}/{file}"), options).rows for file in files)
        texts = [row.text for row in others[:20_000]]
        for features, params in {"words": WORDS_ALONE, "characters": {}}.items():
            model = trained(out / f"{name}-{features}", rows, "svm", params)
            peer = scikit_learn(rows, characters=not params)
            compare(f"{name}, {features}", texts, model.predict, peer)
    model = trained(out / "bert", rows[:64], "bert", {"encoder": MINILM, "epochs": 1})
    pipeline = transformers.pipeline("text-classification", MINILM)
    compare("MiniLM", texts[:1000], model.predict, lambda own: pipeline(own, batch_size=32))
    for count in (50_000, 500_000):
        peak_memory(out / "goemotions-words", texts, count)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
