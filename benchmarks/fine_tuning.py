"""The fine-tuned families at their starting configs, beside `kernel` on the same encoder.

Usage: python -m benchmarks.fine_tuning OUT few|many [ENCODER]

`few` takes some hundreds of rows of each set, and `many` 2,500. No row is from a test file.
"""

import random
import sys

import taxotune
from benchmarks.common import MINILM
from benchmarks.table import rows_of
from benchmarks.wild import frame

FEW = {"trec": 500, "banking": 770, "goemotions": 500, "atis": 400, "hint3": 220, "movielens": 600}
MANY = dict.fromkeys(["trec", "banking", "goemotions", "atis", "tweets", "movielens"], 2500)
VALIDATION_ROWS = 500
ZERO = {"head_start": "zero", "learning_rate": 5e-4, "head_learning_rate": 1e-2}
SYSTEMS = {
    "frozen": {"family": "kernel", "space": {"int8": False}},
    "mean": {"family": "bert"},
    "attention": {"family": "bert-attention"},
    "attention-from-zero": {"family": "bert-attention", "space": ZERO},
}


def main(out, size, encoder=MINILM):
    datasets = {}
    for name, count in {"few": FEW, "many": MANY}[size].items():
        rows = rows_of(name)
        rows = random.Random(1).sample(rows, min(len(rows), count + VALIDATION_ROWS))
        datasets[name] = {"data": frame(rows[:count]), "validation": frame(rows[count:])}
    suite = {"datasets": datasets, "systems": SYSTEMS, "encoder": encoder, "trials_per_family": 1}
    tables = taxotune.benchmark(suite, out).tables
    print(*(tables[name].round(3).to_string() for name in ("summary", "differences")), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
