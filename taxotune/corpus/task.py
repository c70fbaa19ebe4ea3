"""What kind of labelling a corpus asks for."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from taxotune.corpus.rows import Row
from taxotune.corpus.taxonomy import LabelMatrix, LabelPath, Taxonomy

STOP = ""
"""The name of a stop leaf, which no real label can have."""


@dataclass(frozen=True)
class Task:
    tree: Taxonomy
    """The columns that models score: the labels, then the stop leaves.

    Where every text has one path, an inner node at which some path ends gets a stop leaf.
    Choosing a path is then always choosing a leaf.
    """
    single_path: bool
    allows_empty: bool
    counts: tuple[int, ...]
    """Texts for each column of `tree`."""

    @classmethod
    def of(cls, rows: Sequence[Row]) -> "Task":
        paths = {path for row in rows for path in row.labels}
        tree = Taxonomy.from_paths(paths)
        single_path = all(len(row.labels) == 1 for row in rows)
        if single_path:
            inner_ends = [path for path in paths if tree.column(path) in tree.children]
            tree = tree.extended((*path, STOP) for path in inner_ends)
        allows_empty = any(not row.labels for row in rows)
        counts = cls(tree, single_path, allows_empty, ()).targets(rows).sum(axis=0)
        return cls(tree, single_path, allows_empty, tuple(counts.tolist()))

    @cached_property
    def taxonomy(self) -> Taxonomy:
        """The labels alone: the leading columns of `tree`."""
        return Taxonomy(node for node in self.tree.nodes if node[-1] != STOP)

    def targets(self, rows: Sequence[Row]) -> LabelMatrix:
        return self.tree.encode([[self._with_stop(path) for path in row.labels] for row in rows])

    def _with_stop(self, path: LabelPath) -> LabelPath:
        return (*path, STOP) if (*path, STOP) in self.tree else path

    @cached_property
    def log_frequency(self) -> np.ndarray:
        """Each column's log count, relative to the mean count of its level."""
        counts = np.array(self.counts, dtype=np.float32)
        for level in self.tree.levels:
            counts[level] /= counts[level].mean()
        return np.log(counts)

    def to_json(self) -> dict[str, Any]:
        return {
            "nodes": self.tree.nodes,
            "single_path": self.single_path,
            "allows_empty": self.allows_empty,
            "counts": self.counts,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Task":
        tree = Taxonomy(saved["nodes"])
        return cls(tree, saved["single_path"], saved["allows_empty"], tuple(saved["counts"]))
