"""A whole sweep on a large taxonomy: its score on the test file, time, memory and speed.

Usage: python -m benchmarks.large_taxonomy OUT tib-sid|titles|SHARE [--omikuji] [SWEEP_OPTION ...]
`titles` is TIB-SID without its abstracts, and a SHARE such as 0.1 is of the synthetic catalogue.
`--omikuji` (pip install omikuji) then runs it too, with Bonsai settings and word pairs.
"""

import json
import os
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
from sklearn.datasets import dump_svmlight_file
from sklearn.feature_extraction.text import TfidfVectorizer

import taxotune
from benchmarks import synthetic
from benchmarks.common import command, data
from benchmarks.whole_sweep import memory
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus
from taxotune.datasets.taxonomy import Taxonomy
from taxotune.metrics.ranking import summarise_ranking

TIB_SID = [data(f"tib-sid/{part}.jsonl.gz") for part in ("train", "test")]


def files(name, out):
    """The training and test files, their label column, and the budget."""
    if name == "tib-sid":
        return *TIB_SID, "labels", "10m"
    if name != "titles":
        synthetic.write(out, float(name))
        return out / "train.csv", out / "test.csv", "label", f"{max(120, 1800 * float(name)):.0f}s"
    for source, part in zip(TIB_SID, ("train", "test"), strict=True):
        with open(out / f"{part}.jsonl", "w") as file:
            for row in read_corpus(source, DataOptions(label="labels")).rows:
                title, labels = row.text.partition("\n")[0], [path[0] for path in row.labels]
                print(json.dumps({"text": title, "labels": labels}), file=file)
    return out / "train.jsonl", out / "test.jsonl", "labels", "10m"


def sweep(folder, train, test, label, options):
    arguments = [train, "--label", label, "--metric", "ndcg@5", "--out", folder, *options]
    process = psutil.Popen(command("sweep", *arguments), stdout=sys.stderr)
    started, peak = time.monotonic(), 0
    while process.poll() is None:
        peak = max(peak, memory(process))
        with suppress(psutil.TimeoutExpired, subprocess.TimeoutExpired):
            process.wait(1)
    report = (folder / "report.html").stat().st_size / 1e6
    print(f"Sweep: {time.monotonic() - started:.0f} s, {peak / 1e9:.1f} GB, report {report:.1f} MB")
    print(taxotune.report(folder).trials[["trial", "family", "status", "score", "seconds"]])
    model, started = taxotune.load(folder / "model"), time.perf_counter()
    speed = len(model.predict(test, top_k=5)) / (time.perf_counter() - started)
    show("taxotune", taxotune.evaluate(folder / "model", test, include_seen=True), speed)


def omikuji_bonsai(out, train, test, label):
    import omikuji

    started = time.monotonic()
    known, fresh = (read_corpus(file, DataOptions(label=label)).rows for file in (train, test))
    tree = Taxonomy.from_paths(path for row in known + fresh for path in row.labels)
    tfidf = TfidfVectorizer(ngram_range=(1, 2), min_df=2, sublinear_tf=True)
    inputs = tfidf.fit_transform(row.text for row in known).sorted_indices()
    ends = tree.ends(tree.encode([row.labels for row in known], sparse=True))
    with open(out / "omikuji.txt", "wb") as file:
        file.write(f"{inputs.shape[0]} {inputs.shape[1]} {len(tree)}\n".encode())
        dump_svmlight_file(inputs, ends.astype(int), file, multilabel=True)
    settings = omikuji.Model.default_hyper_param()
    settings.cluster_balanced, settings.cluster_k, settings.max_depth = False, 100, 3
    model = omikuji.Model.train_on_data(str(out / "omikuji.txt"), settings, os.cpu_count())
    print(f"Omikuji: {time.monotonic() - started:.0f} s")
    started, top = time.perf_counter(), np.full((len(fresh), 5), -1)
    for row, own in zip(top, tfidf.transform(row.text for row in fresh), strict=True):
        best = model.predict(zip(own.indices.tolist(), own.data.tolist(), strict=True), top_k=5)
        row[: len(best)] = [column for column, _ in best]
    speed = len(fresh) / (time.perf_counter() - started)
    gold = tree.encode([row.labels for row in fresh], sparse=True)
    show("Omikuji", summarise_ranking(top, gold, tree), speed)


def show(name, figures, speed):
    ndcg, first = figures["ndcg_at"]["5"], figures["precision_at"]["1"]
    print(f"{name}: nDCG@5 {ndcg:.3f}, precision@1 {first:.3f}, {speed:.0f} texts a second")


def main(out, name, options):
    out.mkdir(parents=True)
    train, test, label, budget = files(name, out)
    own = [option for option in options if option != "--omikuji"]
    sweep(out / "sweep", train, test, label, own or ["--budget", budget])
    if own != options:
        omikuji_bonsai(out, train, test, label)


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
