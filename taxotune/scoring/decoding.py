"""From scores to label sets that are consistent with the tree."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from taxotune.corpus.task import Task
from taxotune.corpus.taxonomy import ROOT, LabelMatrix
from taxotune.scoring.calibration import Calibration, calibrate
from taxotune.scoring.tree_scores import Scores

RULES = ("level", "global", "label", "cardinality", "count", "fixed")


@dataclass(frozen=True, kw_only=True)
class Decoder:
    """Everything that is fitted after training. The defaults are a plain cut at one half."""

    calibration: Calibration = field(default_factory=list)
    rarity: float = 0.0
    """Probabilities are scaled by label frequency to the power of minus this."""
    level_weights: list[float] = field(default_factory=list)
    """One path a text: what a right node at each level is worth. Empty: only the leaf counts."""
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
        return Candidates(self.probabilities(scores, task), task).choose(self)


class Candidates:
    """Calibrated scores, with the work that all decoders of them share done once."""

    def __init__(self, probabilities: Scores, task: Task) -> None:
        self.probabilities = probabilities
        self.task = task
        if not task.single_path:
            # The extra last column is the one that ROOT (-1) indexes.
            self._best_child = np.full((len(probabilities), len(task.tree) + 1), ROOT, np.int32)
            for parent, children in task.tree.children.items():
                self._best_child[:, parent] = children[probabilities[:, children].argmax(axis=1)]

    def choose(self, decoder: Decoder) -> LabelMatrix:
        if self.task.single_path:
            return self._with_ancestors(np.arange(len(self.probabilities)), self._leaves(decoder))
        passed = self._top_few(decoder) if decoder.count_model else self._over_threshold(decoder)
        rows, nodes = np.divmod(np.flatnonzero(passed), passed.shape[1])
        if not self.task.allows_empty:
            empty = np.flatnonzero(np.bincount(rows, minlength=len(passed)) == 0)
            rows, nodes = np.append(rows, empty), np.append(nodes, self._best_child[empty, ROOT])
        chosen = self._with_ancestors(rows, nodes)
        for depth in range(1, decoder.descend):
            self._descend(chosen, depth)
        return chosen

    def cutoffs(self, decoder: Decoder) -> NDArray[np.float32]:
        """The probability that each column must pass; for each text, where their counts differ."""
        by_level = np.resize(decoder.thresholds, len(self.task.tree.levels))
        cutoffs = by_level[self.task.tree.depths - 1] * self._frequency_factor(decoder)
        cutoffs[..., list(decoder.label_thresholds)] = list(decoder.label_thresholds.values())
        return cutoffs.astype(np.float32)

    def _frequency_factor(self, decoder: Decoder) -> NDArray:
        return np.exp(decoder.rarity * self.task.log_frequency)

    def _leaves(self, decoder: Decoder) -> NDArray[np.intp]:
        tree = self.task.tree
        worth = self.probabilities / self._frequency_factor(decoder)
        # The leaf's own small share breaks ties where only an upper level counts.
        gain = 1e-3 * worth[:, tree.leaves]
        for level, weight in enumerate(decoder.level_weights):
            gain += weight * worth[:, tree.lineage[tree.leaves, level]]
        return tree.leaves[gain.argmax(axis=1)]

    def _over_threshold(self, decoder: Decoder) -> LabelMatrix:
        return self.probabilities > self.cutoffs(decoder)

    def _top_few(self, decoder: Decoder) -> LabelMatrix:
        slope, intercept = decoder.count_model
        counts = np.rint(slope * self.probabilities.sum(axis=1) + intercept)
        worth = self.probabilities / self._frequency_factor(decoder)
        order = np.argsort(-worth, axis=1, kind="stable")
        passed = np.zeros(worth.shape, dtype=bool)
        np.put_along_axis(passed, order, np.arange(worth.shape[1]) < counts[:, None], axis=1)
        return passed

    def _with_ancestors(self, rows: NDArray, nodes: NDArray) -> LabelMatrix:
        chosen = np.zeros(self.probabilities.shape, dtype=bool)
        chosen[rows[:, None], self.task.tree.lineage[nodes]] = True
        return chosen

    def _descend(self, chosen: LabelMatrix, depth: int) -> None:
        tree = self.task.tree
        rows, nodes = np.divmod(np.flatnonzero(chosen), chosen.shape[1])
        below = tree.depths[nodes] == depth + 1
        has_child = np.zeros_like(chosen)
        has_child[rows[below], tree.parents[nodes[below]]] = True
        child = self._best_child[rows, nodes]
        ends_here = (tree.depths[nodes] == depth) & (child != ROOT) & ~has_child[rows, nodes]
        chosen[rows[ends_here], child[ends_here]] = True
