"""The rows whose labels are likeliest to be wrong."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from taxotune.analysis.confusions import written_labels
from taxotune.datasets.duplicates import duplicate_groups
from taxotune.datasets.matrices import at, cells, row_max, side_by_side
from taxotune.datasets.rows import Row
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.tree_scores import Scores

_LINE_OR_ROW = re.compile(r"\w+ \d+")


def suspects(
    rows: Sequence[Row], task: Task, probabilities: Scores, chosen: LabelMatrix
) -> pd.DataFrame:
    """Every row, likeliest error first, indexed by its place among `rows`."""
    gold = task.targets(rows)
    belief = _belief(gold, probabilities, task, duplicate_groups(rows))
    table = pd.DataFrame(
        {
            "row": [row.position for row in rows],
            "text": [row.text for row in rows],
            "given": written_labels(gold, task.taxonomy),
            "suggested": written_labels(chosen, task.taxonomy),
            "score": (1 - belief).round(6),
        }
    )
    # A number is no help in finding a file of a folder, or a row in one of many sheets.
    if any(row.place and not _LINE_OR_ROW.fullmatch(row.place) for row in rows):
        table["place"] = [row.place for row in rows]
    return table.iloc[np.argsort(belief, kind="stable")]


def _belief(gold: LabelMatrix, probabilities: Scores, task: Task, groups: NDArray) -> NDArray:
    """The probability of a row's least likely label, divided by its rank among the leaves.

    A model that is sure and wrong still tends to put the right label second or third.
    """
    rows, columns = cells(gold)
    own = at(probabilities, rows, columns).astype(float)
    others = probabilities - gold * probabilities
    rival = row_max(others)
    # No model saw a label that just one text has, so only a confident rival speaks against it.
    texts = np.bincount(np.unique(np.c_[groups[rows], columns], axis=0)[:, 1])
    own = np.where(texts[columns] > 1, own, 1 - rival[rows])
    least = np.ones(len(groups))
    np.minimum.at(least, rows, np.maximum(own, np.finfo(np.float32).tiny))
    rank = 1 + (side_by_side(others[:, task.tree.leaves])[1] > least[:, None]).sum(axis=1)
    # With many labels a text, a likely label that is missing is an error too.
    return least / rank * (1 if task.single_path else 1 - rival)
