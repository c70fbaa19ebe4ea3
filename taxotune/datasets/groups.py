"""The groups that folds keep together and intervals resample."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from taxotune.datasets.duplicates import Groups, duplicate_groups
from taxotune.datasets.rows import Row


def row_groups(rows: Sequence[Row]) -> Groups:
    """A number for each row, shared by near-duplicates and by rows with one value in `--group`."""
    alike = duplicate_groups(rows)
    named = [index for index, row in enumerate(rows) if row.group]
    if not named:
        return alike
    numbers: dict[str, int] = {}
    given = np.array([numbers.setdefault(rows[index].group, len(numbers)) for index in named])
    texts = alike.max() + 1
    nodes = texts + len(numbers)
    links = coo_array((np.ones(len(named)), (alike[named], texts + given)), (nodes, nodes))
    return connected_components(links, directed=False)[1][alike].astype(np.intp)


def shares_a_group(rows: Sequence[Row], others: Sequence[Row]) -> np.ndarray:
    """For each of `rows`, whether one of `others` has its value in `--group`."""
    taken = {row.group for row in others} - {""}
    return np.array([row.group in taken for row in rows], dtype=bool)
