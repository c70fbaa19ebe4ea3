"""The names and descriptions of labels, as texts to learn from."""

import re

import numpy as np

from taxotune.corpus.rows import Row
from taxotune.corpus.task import STOP
from taxotune.trainables.learner import Context

_JOINTS = re.compile(r"[_\-#]+|(?<=[a-z])(?=[A-Z])")


def readable(name: str) -> str:
    """`card_not_working` and `PlayMusic` as the words that they stand for."""
    return " ".join(_JOINTS.sub(" ", name).split())


def label_rows(context: Context, *, names: bool) -> list[Row]:
    """A row for each description and, with `names`, for each label whose name has a word in it."""
    task, described = context.task, context.descriptions
    rows = [Row(text, (path,)) for path, text in described.items()]
    ends = task.tree.leaves if task.single_path else np.arange(len(task.tree))
    for column in ends if names else ():
        path = tuple(name for name in task.tree.nodes[column] if name != STOP)
        # A label that only held-out rows have must stay unknown, or validation would flatter.
        if (task.counts[column] or path in described) and any(map(str.isalpha, path[-1])):
            rows.append(Row(", ".join(map(readable, path)), (path,)))
    return rows
