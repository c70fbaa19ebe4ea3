"""From scores to label sets that are consistent with the tree."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from taxotune.datasets.matrices import at, cells, side_by_side
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import ROOT, LabelMatrix
from taxotune.metrics.calibration import Calibration, calibrate
from taxotune.metrics.tree_scores import Scores

RULES = ("level", "global", "label", "cardinality", "count", "fixed")


@dataclass(frozen=True, kw_only=True)
class Decoder:
    """Everything that is fitted after training. The defaults are a threshold of one half."""

    calibration: Calibration = field(default_factory=list)
    rarity: float = 0.0
    """Probabilities are scaled by label frequency to the power of minus this."""
    level_weights: list[float] = field(default_factory=list)
    """One path a text: what a right node at each level is worth. Empty: only the leaf counts."""
    label_weights: dict[int, float] = field(default_factory=dict)
    """One path a text: by column, a factor for the leaves that a metric favours or holds back."""
    thresholds: list[float] = field(default_factory=lambda: [0.5])
    """One for each level, or one for all."""
    label_thresholds: dict[int, float] = field(default_factory=dict)
    """By column, for the labels that do not fall back to their level's threshold."""
    count_model: list[float] = field(default_factory=list)
    """If given, keep a text's best `slope * sum of probabilities + intercept` labels instead."""
    descend: int = 0
    """A chosen node above this level, with no chosen child, gets its best child."""

    def probabilities(self, scores: Scores, task: Task) -> Scores:
        return calibrate(scores, self.calibration, task)

    def decode(self, scores: Scores, task: Task) -> LabelMatrix:
        """Texts x columns of `task.tree`, closed under ancestors."""
        return LabelCandidates(self.probabilities(scores, task), task).choose(self)


class LabelCandidates:
    """Calibrated scores, with the work that all decoders of them share done once.

    `values` is texts x places, and `columns` says which label is in each place.
    """

    def __init__(self, probabilities: Scores, task: Task) -> None:
        self.probabilities = probabilities
        self.task = task
        self.columns, self.values = side_by_side(probabilities)
        self._rows = np.arange(len(self.values))
        self._column_at = np.broadcast_to(self.columns, self.values.shape)
        self._factors: dict[float, NDArray] = {}

    def choose(self, decoder: Decoder) -> LabelMatrix:
        if self.task.single_path:
            return self._with_ancestors(self._rows, self._leaves(decoder))
        passed = self._top_few(decoder) if decoder.count_model else self._over_threshold(decoder)
        rows, places = cells(passed)
        nodes = self._column_at[rows, places]
        if not self.task.allows_empty:
            empty = np.flatnonzero(np.bincount(rows, minlength=len(passed)) == 0)
            best = self._best_children(empty, np.full(len(empty), ROOT))
            rows = np.append(rows, empty)
            nodes = np.append(nodes, best)
        chosen = self._with_ancestors(rows, nodes)
        for depth in range(1, decoder.descend):
            chosen = chosen + self._descents(chosen, depth)
        return chosen

    def level_thresholds(self, decoder: Decoder) -> NDArray:
        """For each column, before rarity scales it."""
        return np.resize(decoder.thresholds, len(self.task.tree.levels))[self.task.tree.depths - 1]

    def _factor(self, decoder: Decoder) -> NDArray:
        if decoder.rarity not in self._factors:
            self._factors[decoder.rarity] = self._factor_at(self.columns, decoder)
        return self._factors[decoder.rarity]

    def _factor_at(self, columns: NDArray, decoder: Decoder) -> NDArray:
        if not decoder.rarity:
            return np.ones(1, np.float32)
        return np.exp(decoder.rarity * self.task.log_frequency_at(self._rows[:, None], columns))

    def _leaves(self, decoder: Decoder) -> NDArray[np.intp]:
        tree = self.task.tree
        # The leaf's own small share breaks ties where only an upper level counts.
        gain = 1e-3 * (self.values / self._factor(decoder))
        for level, weight in enumerate(decoder.level_weights):
            above = tree.lineage[self.columns, level]
            own = at(self.probabilities, self._rows[:, None], above)
            gain += weight * (own / self._factor_at(above, decoder))
        if decoder.label_weights:
            factors = np.ones(len(tree), dtype=np.float32)
            factors[list(decoder.label_weights)] = list(decoder.label_weights.values())
            gain = gain * factors[self.columns]
        gain = np.where(tree.is_leaf[self.columns] & (self.columns >= 0), gain, -1)
        return self._column_at[self._rows, gain.argmax(axis=1)]

    def _over_threshold(self, decoder: Decoder) -> NDArray[np.bool_]:
        thresholds = self.level_thresholds(decoder)[self.columns] * self._factor(decoder)
        if decoder.label_thresholds:
            own = np.full(len(self.task.tree), np.nan)
            own[list(decoder.label_thresholds)] = list(decoder.label_thresholds.values())
            thresholds = np.where(np.isnan(own[self.columns]), thresholds, own[self.columns])
        return self.values > thresholds.astype(np.float32)

    def _top_few(self, decoder: Decoder) -> NDArray[np.bool_]:
        slope, intercept = decoder.count_model
        counts = np.rint(slope * self.values.sum(axis=1) + intercept)
        order = np.argsort(-self.values / self._factor(decoder), axis=1, kind="stable")
        passed = np.zeros(order.shape, dtype=bool)
        np.put_along_axis(passed, order, np.arange(order.shape[1]) < counts[:, None], axis=1)
        return passed & (self.columns >= 0)

    def _with_ancestors(self, rows: NDArray, nodes: NDArray) -> LabelMatrix:
        return self.task.tree.closed(rows, nodes, len(self._rows), sparse=self.task.wide)

    def _best_children(self, rows: NDArray, parents: NDArray) -> NDArray[np.intp]:
        """`ROOT` where the row holds no child of that parent."""
        parent_at = np.where(self.columns >= 0, self.task.tree.parents[self.columns], ROOT - 1)
        is_child = np.broadcast_to(parent_at, self.values.shape)[rows] == parents[:, None]
        places = np.where(is_child, self.values[rows], -1).argmax(axis=1)
        return np.where(is_child.any(axis=1), self._column_at[rows, places], ROOT)

    def _descents(self, chosen: LabelMatrix, depth: int) -> LabelMatrix:
        """The best child of each path that ends at `depth`."""
        tree = self.task.tree
        rows, nodes = cells(tree.ends(chosen))
        open_ended = (tree.depths[nodes] == depth) & ~tree.is_leaf[nodes]
        rows = rows[open_ended]
        children = self._best_children(rows, nodes[open_ended])
        return self._with_ancestors(rows[children != ROOT], children[children != ROOT])
