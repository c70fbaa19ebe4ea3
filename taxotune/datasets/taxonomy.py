"""The one label model: a tree whose nodes are identified by path."""

from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse

from taxotune.datasets.matrices import Matrix, cells, marked

LabelPath = tuple[str, ...]
LabelMatrix = Matrix
"""Texts x nodes, true or false, closed under ancestors. Sparse for a wide task."""

ROOT = -1


def caseless(path: LabelPath) -> LabelPath:
    return tuple(map(str.casefold, path))


def with_ancestors(paths: Iterable[LabelPath]) -> set[LabelPath]:
    return {path[:depth] for path in paths for depth in range(1, len(path) + 1)}


def display(path: LabelPath) -> str:
    return " > ".join(path)


class Taxonomy:
    """Nodes in column order, every parent before its children. Flat labels have depth 1."""

    def __init__(self, nodes: Iterable[Sequence[str]]) -> None:
        self.nodes: tuple[LabelPath, ...] = tuple(tuple(node) for node in nodes)
        self._columns = {caseless(node): column for column, node in enumerate(self.nodes)}
        self.parents = np.array(
            [self._columns[caseless(node[:-1])] if node[1:] else ROOT for node in self.nodes],
            dtype=np.intp,
        )
        self.depths = np.array([len(node) for node in self.nodes], dtype=np.intp)

    @classmethod
    def from_paths(cls, paths: Iterable[LabelPath]) -> "Taxonomy":
        return cls(()).extended(paths)

    def extended(self, paths: Iterable[LabelPath]) -> "Taxonomy":
        """Append the nodes that are missing, so that existing columns keep their place."""
        missing: dict[LabelPath, LabelPath] = {}
        for node in sorted(with_ancestors(set(paths)), key=lambda node: (len(node), node)):
            if node not in self:
                missing.setdefault(caseless(node), node)
        return Taxonomy((*self.nodes, *missing.values())) if missing else self

    def __len__(self) -> int:
        return len(self.nodes)

    def __contains__(self, path: LabelPath) -> bool:
        return caseless(path) in self._columns

    def column(self, path: LabelPath) -> int:
        return self._columns[caseless(path)]

    @cached_property
    def levels(self) -> list[NDArray[np.intp]]:
        """The columns of each level, top first."""
        deepest = self.depths.max(initial=0)
        return [np.flatnonzero(self.depths == depth) for depth in range(1, deepest + 1)]

    @cached_property
    def children(self) -> dict[int, NDArray[np.intp]]:
        """The child columns of `ROOT` and of each inner node."""
        order = np.argsort(self.parents, kind="stable")
        parents, starts = np.unique(self.parents[order], return_index=True)
        return dict(zip(parents.tolist(), np.split(order, starts)[1:], strict=True))

    @cached_property
    def depth_first(self) -> NDArray[np.intp]:
        """The columns as an outline lists them: each node, and then all that is under it."""
        return np.array(sorted(range(len(self)), key=self.nodes.__getitem__), np.intp)

    @cached_property
    def leaves(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.is_leaf)

    @cached_property
    def is_leaf(self) -> NDArray[np.bool_]:
        return ~np.isin(np.arange(len(self)), self.parents)

    @cached_property
    def lineage(self) -> NDArray[np.intp]:
        """Nodes x levels: each node's ancestor at each level, and itself from its own level on."""
        lineage = np.arange(len(self))[:, None].repeat(len(self.levels), axis=1)
        for above, level in enumerate(self.levels):
            lineage[level, :above] = lineage[self.parents[level], :above]
        return lineage

    def closed(self, rows: NDArray, nodes: NDArray, texts: int, *, sparse: bool) -> LabelMatrix:
        """Each of `rows` has the node beside it, and that node's ancestors."""
        return marked(rows[:, None], self.lineage[nodes], (texts, len(self)), sparse=sparse)

    def ends(self, labels: LabelMatrix) -> LabelMatrix:
        """The labels at which a text's paths end: those without a child among them."""
        rows, nodes = cells(labels)
        below = self.parents[nodes] != ROOT
        parents = self.parents[nodes[below]]
        return labels > marked(rows[below], parents, labels.shape, sparse=issparse(labels))

    def encode(
        self, label_sets: Sequence[Collection[LabelPath]], *, sparse: bool = False
    ) -> LabelMatrix:
        column = cache(self.column)
        nodes = np.array([column(path) for paths in label_sets for path in paths], np.intp)
        rows = np.arange(len(label_sets)).repeat([len(paths) for paths in label_sets])
        return self.closed(rows, nodes, len(label_sets), sparse=sparse)
