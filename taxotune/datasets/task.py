"""What kind of labelling a corpus asks for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxotune.datasets.limits import is_wide
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import LabelMatrix, LabelPath, Taxonomy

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
    """Training texts for each column of `tree`. A column may have none."""
    wide: bool = False
    """Whether there are so many labels that scores and label matrices are sparse."""
    listed: bool = False
    """Whether the user listed the labels, so that a model may know one without any text."""
    inner_ends: tuple[int, ...] = ()
    """The columns with children at which some text's path ends."""

    @classmethod
    def of(
        cls,
        rows: Sequence[Row],
        extra_paths: Iterable[LabelPath] = (),
        hierarchy: Taxonomy | None = None,
    ) -> "Task":
        """`extra_paths` are labels that need not have a row; so is `hierarchy`, if it is wide."""
        paths = {path for row in rows for path in row.labels}
        listed = list(extra_paths)
        tree = Taxonomy.from_paths(paths).extended(listed)
        wide = is_wide(len(rows), len(tree))
        if wide and hierarchy:
            tree = tree.extended(hierarchy.nodes)
            listed = [*hierarchy.nodes]
        inner_ends = sorted({tree.column(path) for path in paths} & set(tree.children))
        single_path = all(len(row.labels) == 1 for row in rows)
        if single_path:
            tree = tree.extended((*tree.nodes[column], STOP) for column in inner_ends)
        allows_empty = any(not row.labels for row in rows)
        task = cls(tree, single_path, allows_empty, (), wide, bool(listed), tuple(inner_ends))
        return replace(task, counts=tuple(task.targets(rows).sum(axis=0).tolist()))

    @cached_property
    def taxonomy(self) -> Taxonomy:
        """The labels alone: the leading columns of `tree`."""
        labels = [node for node in self.tree.nodes if node[-1] != STOP]
        return self.tree if len(labels) == len(self.tree) else Taxonomy(labels)

    def targets(self, rows: Sequence[Row]) -> LabelMatrix:
        with_stops = cache(lambda paths: [self._with_stop(path) for path in paths])
        return self.tree.encode([with_stops(row.labels) for row in rows], sparse=self.wide)

    def _with_stop(self, path: LabelPath) -> LabelPath:
        return (*path, STOP) if (*path, STOP) in self.tree else path

    def without(self, targets: LabelMatrix) -> "Task":
        """The task as a learner sees it while the rows of `targets` are held out."""
        return replace(self, counts=tuple((self.counts - targets.sum(axis=0)).tolist()))

    def held_out(
        self, targets: LabelMatrix, folds: NDArray[np.intp], groups: NDArray[np.intp]
    ) -> "HeldOutTask":
        """The task for the validation rows: their labels, folds and groups of near-duplicates."""
        tasks = [self.without(targets[folds == fold]) for fold in range(folds.max(initial=0) + 1)]
        return HeldOutTask(
            **{field.name: getattr(self, field.name) for field in fields(Task)},
            folds=folds,
            groups=groups,
            fold_counts=np.array([task.counts for task in tasks]),
            fold_log_frequency=np.stack([task.log_frequency for task in tasks]),
        )

    def take(self, rows: NDArray | slice) -> "Task":
        """The task for some of the rows. Only a `HeldOutTask` differs from row to row."""
        return self

    def count_at(self, rows: NDArray, columns: NDArray) -> NDArray[np.intp]:
        return np.array(self.counts)[columns]

    def knows(self, rows: NDArray, columns: NDArray) -> NDArray[np.bool_]:
        """Whether a model can know of these labels. Only a `HeldOutTask` has any that it cannot."""
        return np.ones(columns.shape, dtype=bool)

    def log_frequency_at(self, rows: NDArray, columns: NDArray) -> NDArray[np.float32]:
        return self.log_frequency[columns]

    @property
    def positive_counts(self) -> NDArray[np.float32]:
        """For logarithms and ratios: a column without a text has half of one."""
        return np.maximum(np.array(self.counts, dtype=np.float32), 0.5)

    @cached_property
    def log_frequency(self) -> np.ndarray:
        """Each column's log count, relative to the mean count of its level."""
        counts = self.positive_counts
        for level in self.tree.levels:
            counts[level] /= counts[level].mean()
        return np.log(counts)

    def to_json(self) -> dict[str, Any]:
        return {
            "nodes": self.tree.nodes,
            "single_path": self.single_path,
            "allows_empty": self.allows_empty,
            "counts": self.counts,
            "wide": self.wide,
            "listed": self.listed,
            "inner_ends": self.inner_ends,
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Task":
        return cls(
            Taxonomy(saved["nodes"]),
            single_path=saved["single_path"],
            allows_empty=saved["allows_empty"],
            counts=tuple(saved["counts"]),
            wide=saved["wide"],
            listed=saved["listed"],
            inner_ends=tuple(saved["inner_ends"]),
        )


@dataclass(frozen=True, kw_only=True)
class HeldOutTask(Task):
    """Each row has the label counts of the rows that its model trained on.

    Counts over all rows would hold its own label, and tell calibration part of the answer.
    """

    folds: NDArray[np.intp]
    groups: NDArray[np.intp]
    fold_counts: NDArray[np.intp]
    fold_log_frequency: NDArray[np.float32]
    """These two are folds x columns."""

    def take(self, rows: NDArray | slice) -> "HeldOutTask":
        return replace(self, folds=self.folds[rows], groups=self.groups[rows])

    def count_at(self, rows: NDArray, columns: NDArray) -> NDArray[np.intp]:
        return self._at(self.fold_counts, rows, columns)

    def knows(self, rows: NDArray, columns: NDArray) -> NDArray[np.bool_]:
        """Not a label that only held-out rows have, unless the user has listed the labels."""
        return self.listed | (self.count_at(rows, columns) > 0)

    def log_frequency_at(self, rows: NDArray, columns: NDArray) -> NDArray[np.float32]:
        return self._at(self.fold_log_frequency, rows, columns)

    def _at(self, by_fold: NDArray, rows: NDArray, columns: NDArray) -> NDArray:
        return by_fold[0, columns] if len(by_fold) == 1 else by_fold[self.folds[rows], columns]
