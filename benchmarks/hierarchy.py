"""Heads, strategies and decoding rules, each at its family's starting config, by level.

Usage: python -m benchmarks.hierarchy OUT
"""

import sys

import taxotune
from benchmarks.common import MINILM, data
from taxotune.search_spaces.bert import HEAD_NAMES


def systems(family, parameter, values):
    return {f"{family}-{one}": {"family": family, "space": {parameter: one}} for one in values}


shared = systems("svm", "strategy", ["flat", "local"]) | systems("mlp", "head", HEAD_NAMES)
decodings = systems("svm", "decoding", ["fixed", "global", "label", "cardinality", "count"])
datasets = {
    "germeval": {"data": data("germeval/train.txt"), "systems": shared | decodings},
    "trec": {
        "data": data("trec/train.csv"),
        "levels": ["coarse", "fine"],
        "systems": shared | systems("embedding", "head", HEAD_NAMES),
    },
}
results = taxotune.benchmark({"datasets": datasets, "encoder": MINILM}, sys.argv[1])
print(results.tables["levels"].round(3).to_string(index=False))
