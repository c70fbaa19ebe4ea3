"""What kind of labelling a corpus asks for."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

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
    """Training texts for each column of `tree`. A column may have none."""

    @classmethod
    def of(cls, rows: Sequence[Row], extra_paths: Iterable[LabelPath] = ()) -> "Task":
        """`extra_paths` are labels that the user listed, which need not have a row."""
        paths = {path for row in rows for path in row.labels}
        tree = Taxonomy.from_paths(paths).extended(extra_paths)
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

    def without(self, targets: LabelMatrix) -> "Task":
        """The task as a learner sees it while the rows of `targets` are held out."""
        return replace(self, counts=tuple((self.counts - targets.sum(axis=0)).tolist()))

    def held_out(self, targets: LabelMatrix, folds: NDArray[np.intp]) -> "HeldOutTask":
        """The task for the validation rows, which have these `targets` and lie in these `folds`."""
        tasks = [self.without(targets[folds == fold]) for fold in range(folds.max(initial=0) + 1)]
        own = {field.name: getattr(self, field.name) for field in fields(Task)}
        return HeldOutTask(**own, fold_tasks=tasks, folds=folds)

    def take(self, rows: NDArray | slice) -> "Task":
        """The task for some of the rows. Only a `HeldOutTask` differs from row to row."""
        return self

    @cached_property
    def known(self) -> NDArray[np.bool_]:
        """The columns that a model can know of. Only a `HeldOutTask` has others."""
        return np.ones(len(self.tree), dtype=bool)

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
        }

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Task":
        tree = Taxonomy(saved["nodes"])
        return cls(tree, saved["single_path"], saved["allows_empty"], tuple(saved["counts"]))


@dataclass(frozen=True, kw_only=True)
class HeldOutTask(Task):
    """Each row has the label counts of the rows that its model trained on.

    Counts over all rows would hold its own label, and tell calibration part of the answer.
    """

    fold_tasks: Sequence[Task]
    folds: NDArray[np.intp]

    def take(self, rows: NDArray | slice) -> "HeldOutTask":
        return replace(self, folds=self.folds[rows])

    @cached_property
    def log_frequency(self) -> np.ndarray:
        return self._by_row([task.log_frequency for task in self.fold_tasks])

    @cached_property
    def known(self) -> NDArray[np.bool_]:
        """Not a label that only held-out rows have, unless the user has listed the labels."""
        listed = 0 in self.counts
        return self._by_row([listed | (task.positive_counts >= 1) for task in self.fold_tasks])

    def _by_row(self, by_fold: list[NDArray]) -> NDArray:
        """Texts x columns, unless all texts share one fold."""
        return by_fold[0] if len(by_fold) == 1 else np.stack(by_fold)[self.folds]
