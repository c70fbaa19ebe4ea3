"""The default sweeps of the measurements page, each with its use of the machine.

Usage: python -m benchmarks.sweeps OUT [NAME...]
"""

import sys
from pathlib import Path

from benchmarks import whole_sweep
from benchmarks.common import data

BANKING, ARTICLES = "banking77/test.csv", "hyperpartisan/{}.jsonl.gz"
UNLABELLED = {"unlabelled": data("banking77/unlabelled.csv")}
# The training file, the test file, the budget, and more options.
SWEEPS = {
    "covidq": ("covidq/train.csv", "covidq/test.csv", "5m", {}),
    "banking-10": ("banking77/train_10.csv", BANKING, "5m", {}),
    "banking-10-unlabelled": ("banking77/train_10.csv", BANKING, "10m", UNLABELLED),
    "hyperpartisan": (ARTICLES.format("train"), ARTICLES.format("test"), "5m", {"label": "labels"}),
    "germeval": ("germeval/train.txt", "germeval/dev.txt.gz", "10m", {}),
    "trec": ("trec/train.csv", "trec/test.csv", "10m", {"levels": "coarse,fine"}),
}

if __name__ == "__main__":
    out, *names = sys.argv[1:]
    for name in names or SWEEPS:
        train, test, budget, options = SWEEPS[name]
        flags = [f"--{option}={value}" for option, value in options.items()]
        print(f"{name}:", flush=True)
        whole_sweep.main(
            Path(out, name), [data(train), "--test", data(test), "--budget", budget, *flags]
        )
