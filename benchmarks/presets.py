"""A preset's systems beside always predicting the commonest labels.

Usage: python -m benchmarks.presets SWEEP
"""

import sys

import numpy as np

import taxotune
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.scores import summarise
from taxotune.storage.sweep_folder import SweepFolder


def commonest(data):
    """As many of the commonest labels as score best on the training rows."""
    task = data.task
    counts = np.array(task.counts)
    order, sizes = np.argsort(-counts, kind="stable"), 1 + np.arange(len(counts))
    best = np.argmax(counts[order].cumsum() / (sizes * len(data.rows) + counts.sum()))
    chosen = np.isin(np.arange(len(counts)), order[: 1 if task.single_path else best + 1])
    judged = Predictions.of(task, data.test_rows, np.tile(chosen, (len(data.test_rows), 1)))
    return summarise(judged.gold, judged.predicted, judged.taxonomy)


def main(folder):
    result = taxotune.report(folder)
    seconds = result.leaderboard.set_index("model")["trial_seconds"]
    table = result.tables["systems"].drop(columns="rows").set_index("system")
    print(table.assign(seconds=seconds).round(3).to_string())
    found = commonest(SweepFolder.open(folder).data)
    by_level = ", ".join(f"{level['micro_f1']:.3f}" for level in found["levels"])
    print(f"The commonest labels: micro F1 {found['micro_f1']:.3f}; by level {by_level}")


if __name__ == "__main__":
    main(sys.argv[1])
