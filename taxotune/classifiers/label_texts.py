"""The names and descriptions of labels, as texts to learn from."""

import re

import numpy as np
from numpy.typing import NDArray

from taxotune.classifiers.learner import Context
from taxotune.datasets.rows import Row
from taxotune.datasets.task import STOP

_JOINTS = re.compile(r"[_\-#]+|(?<=[a-z])(?=[A-Z])")


def readable(name: str) -> str:
    """`card_not_working` and `PlayMusic` as the words that they stand for."""
    return " ".join(_JOINTS.sub(" ", name).split())


def label_rows(context: Context, *, names: bool) -> tuple[list[Row], NDArray[np.intp]]:
    """A row for each description and each name with a letter in it, and which of them to use.

    The rows are the same in every fold and trial, so that their vectors are computed once.
    """
    task = context.task
    described = context.descriptions
    rows = [Row(text, (path,)) for path, text in described.items()]
    used = list(range(len(rows)))
    for column in task.tree.leaves if task.single_path else np.arange(len(task.tree)):
        path = tuple(name for name in task.tree.nodes[column] if name != STOP)
        if any(map(str.isalpha, path[-1])):
            # A label that only held-out rows have must stay unknown, or validation would flatter.
            if names and (task.counts[column] or path in described):
                used.append(len(rows))
            rows.append(Row(", ".join(map(readable, path)), (path,)))
    return rows, np.array(used, np.intp)
