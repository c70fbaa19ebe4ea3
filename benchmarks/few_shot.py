"""Default sweeps on few labelled texts, and SetFit and AutoIntent beside them at equal CPU time.

Usage: python -m benchmarks.few_shot OUT [NAME...] [--peers PYTHON] [--peer-encoder NAME]

PYTHON is that of an environment with `setfit` and `autointent[sentence-transformers]`, which need
older libraries than ours. Each peer may use the sweep's wall time multiplied by the cores.
"""

import argparse
import json
import os
import random
import subprocess
import sys
from collections import Counter
from pathlib import Path

from benchmarks.common import MINILM, data, read_csv, timed_sweep
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus

BANKING, ARTICLES = "banking77/test.csv", "hyperpartisan/{}.jsonl.gz"
UNLABELLED, LABELS = {"unlabelled": data("banking77/unlabelled.csv")}, {"label": "labels"}
# The training file, the test file, the budget, more options, and the target.
SWEEPS = {
    "covidq": ("covidq/train.csv", "covidq/test.csv", "5m", {}, 0.755),
    "banking-10": ("banking77/train_10.csv", BANKING, "5m", {}, 0.89),
    "banking-10-unlabelled": ("banking77/train_10.csv", BANKING, "10m", UNLABELLED, 0.90),
    "banking-5-unlabelled": ("banking77/train_5.csv", BANKING, "10m", UNLABELLED, 0.85),
    "hyperpartisan": (ARTICLES.format("train"), ARTICLES.format("test"), "5m", LABELS, 0.821),
    "germeval": ("germeval/train.txt", "germeval/dev.txt.gz", "10m", {}, 0.625),
    "atis-10": ("atis/train.csv", "atis/test.csv", "5m", {}, None),
    "snips-10": ("snips/train.csv", "snips/test.csv", "5m", {}, None),
}
CUT_TO_TEN_A_LABEL = ("atis-10", "snips-10")


def as_json_lines(rows, path):
    records = ({"text": row.text, "label": row.labels[0][-1]} for row in rows)
    path.write_text("".join(f"{json.dumps(record)}\n" for record in records))
    return path


def ten_a_label(rows):
    seen = Counter()
    for row in random.Random(0).sample(rows, len(rows)):
        seen[row.labels] += 1
        if seen[row.labels] <= 10:
            yield row


def shipped_test_score(folder):
    shipped = next(r for r in read_csv(folder / "tables/leaderboard.csv") if r["shipped"] == "True")
    return shipped["model"], float(shipped["test_score"] or "nan")


def run(name, out, peers, peer_encoder):
    train, test, budget, options, target = SWEEPS[name]
    train, test = data(train), data(test)
    reading = DataOptions(label=options.get("label"))
    rows, test_rows = (read_corpus(file, reading).rows for file in (train, test))
    if name in CUT_TO_TEN_A_LABEL:
        rows = list(ten_a_label(rows))
        train = as_json_lines(rows, out / f"{name}.jsonl")
    flags = [f"--{option}={value}" for option, value in options.items()]
    wall, _ = timed_sweep(out / name, train, "--test", test, "--budget", budget, *flags)
    model, score = shipped_test_score(out / name)
    print(f"{name}: taxotune {score:.3f} ({model}) in {wall:.0f} s; the target is {target}")
    if not peers or any(len(row.labels) != 1 for row in rows):
        return
    files = [as_json_lines(r, out / f"{name}-{i}.jsonl") for i, r in enumerate([rows, test_rows])]
    script, seconds = Path(__file__).with_name("few_shot_peers.py"), wall * os.cpu_count()
    for peer in ("setfit", "autointent"):
        arguments = [peers, script, peer, *files, peer_encoder, seconds]
        done = subprocess.run(list(map(str, arguments)), stdout=subprocess.PIPE, text=True)
        print(f"{name}: {peer} {'failed' if done.returncode else done.stdout.splitlines()[-1]}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("names", nargs="*", help=f"Default: all of {', '.join(SWEEPS)}.")
    parser.add_argument("--peers")
    parser.add_argument("--peer-encoder", default=MINILM)
    given = parser.parse_args()
    given.out.mkdir(parents=True, exist_ok=True)
    for name in given.names or SWEEPS:
        run(name, given.out, given.peers, given.peer_encoder)
        sys.stdout.flush()
