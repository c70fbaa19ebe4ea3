"""Results by category, by top-level branch and by a label's frequency."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from taxotune.analysis.leaderboard import Leaderboard, RankedModel
from taxotune.datasets.matrices import cells
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import Taxonomy, display
from taxotune.metrics.bootstrap import f1_intervals
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.scores import label_counts, precision_recall_f1
from taxotune.storage.folder import Location

_COLUMNS = ["category", "level", "precision", "recall", "f1", "support", "low", "high"]
_FREQUENCY_BANDS = (1, 2, 5, 20, 100)


def per_category(run: Location, rows: str = "validation") -> pd.DataFrame:
    """Each family's best model on each category, on the "validation" or the "test" rows.

    `low` and `high` are the 95% interval of `f1`. A category that is neither given nor predicted
    has no figures.
    """
    by_family = Leaderboard.open(run).on(rows).items()
    tables = [category_table(found).assign(family=family) for family, found in by_family]
    columns = ["family", *_COLUMNS]
    return (
        pd.concat(tables, ignore_index=True)[columns] if tables else pd.DataFrame(columns=columns)
    )


def category_table(predictions: Predictions) -> pd.DataFrame:
    taxonomy = predictions.taxonomy
    hits, predicted, support = label_counts(predictions.gold, predictions.predicted)
    figures = precision_recall_f1(hits, predicted, support)
    interval = f1_intervals(hits, predicted, support, predictions.groups)
    precision, recall, f1, low, high = np.where(
        predicted + support > 0, [*figures, *interval], np.nan
    )
    names = list(map(display, taxonomy.nodes))
    columns = names, taxonomy.depths, precision, recall, f1, support, low, high
    return pd.DataFrame(dict(zip(_COLUMNS, columns, strict=True))).iloc[taxonomy.depth_first]


def categories(leaderboard: Leaderboard, task: Task) -> pd.DataFrame:
    """Precision, recall and F1 of every model, side by side."""
    nodes = task.taxonomy.nodes
    table: dict[str, Any] = {"category": list(map(display, nodes)), "level": task.taxonomy.depths}
    table["examples"] = task.counts[: len(nodes)]
    for name, one in leaderboard.by_name.items():
        counts = label_counts(one.validation.gold, one.validation.predicted)
        table["support"] = counts[2]
        for figure, values in zip(
            ("precision", "recall", "f1"), precision_recall_f1(*counts), strict=True
        ):
            table[f"{name} {figure}"] = np.where(counts[1] + counts[2] > 0, values, np.nan)
    table["rows"] = "validation"
    return pd.DataFrame(table).iloc[task.taxonomy.depth_first].reset_index(drop=True)


def branches(leaderboard: Leaderboard, taxonomy: Taxonomy) -> pd.DataFrame:
    """Micro F1 over each top-level label and all below it."""
    tops = taxonomy.levels[0]
    top_of = taxonomy.lineage[:, 0]
    table: dict[str, Any] = {"branch": [display(taxonomy.nodes[top]) for top in tops]}
    table["labels"] = np.bincount(top_of)[tops]
    for name, one in leaderboard.by_name.items():
        counts = label_counts(one.validation.gold, one.validation.predicted)
        table["support"] = counts[2][tops]
        table[name] = precision_recall_f1(*(np.bincount(top_of, own)[tops] for own in counts))[2]
    table["rows"] = "validation"
    return pd.DataFrame(table)


def frequencies(one: RankedModel, task: Task) -> pd.DataFrame:
    """Results on path ends, by the number of texts that their model trained on."""
    predictions = one.validation
    rows = []
    gold, predicted = (
        predictions.taxonomy.ends(labels) for labels in (predictions.gold, predictions.predicted)
    )
    found = [cells(labels) for labels in (gold * predicted, predicted, gold)]
    bands = [np.digitize(task.count_at(*own), _FREQUENCY_BANDS) for own in found]
    # The last band has no upper end.
    for band, (least, most) in enumerate(pairwise([0, *_FREQUENCY_BANDS, 0])):
        counts = [np.sum(own == band) for own in bands]
        name = f"{least} to {most - 1}" if most and most > least + 1 else f"{least}"
        labels = len(np.unique(found[2][1][bands[2] == band]))
        if counts[1] or counts[2]:
            figures = map(float, precision_recall_f1(*counts))
            rows.append((name if most else f"{least} or more", labels, counts[2], *figures))
    columns = ["training_texts", "labels", "support", "precision", "recall", "f1"]
    return pd.DataFrame(rows, columns=columns)
