"""The one label model: a tree whose nodes are identified by path."""

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

LabelPath = tuple[str, ...]
LabelMatrix = NDArray[np.bool_]
"""Texts x nodes, closed under ancestors."""

ROOT = -1


def caseless(path: LabelPath) -> LabelPath:
    return tuple(name.casefold() for name in path)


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
        for node in sorted(with_ancestors(paths), key=lambda node: (len(node), node)):
            if node not in self:
                missing.setdefault(caseless(node), node)
        return Taxonomy((*self.nodes, *missing.values()))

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
        return {int(p): np.flatnonzero(self.parents == p) for p in np.unique(self.parents)}

    @cached_property
    def depth_first(self) -> NDArray[np.intp]:
        """The columns as an outline lists them: each node, and then all that is under it."""
        return np.array(sorted(range(len(self)), key=self.nodes.__getitem__), np.intp)

    @cached_property
    def leaves(self) -> NDArray[np.intp]:
        return np.setdiff1d(np.arange(len(self)), self.parents)

    @cached_property
    def lineage(self) -> NDArray[np.intp]:
        """Nodes x levels: each node's ancestor at each level, and itself from its own level on."""
        depths = range(1, len(self.levels) + 1)
        return np.array([[self.column(node[:d]) for d in depths] for node in self.nodes], np.intp)

    def encode(self, label_sets: Sequence[Iterable[LabelPath]]) -> LabelMatrix:
        matrix = np.zeros((len(label_sets), len(self)), dtype=bool)
        for row, paths in enumerate(label_sets):
            matrix[row, [self.column(path) for path in with_ancestors(paths)]] = True
        return matrix
