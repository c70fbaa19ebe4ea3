"""Turning any model's scores into probabilities that mean what they say."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from scipy.special import expit, log_softmax

from taxotune.datasets.matrices import at, row_max, stored_rows
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.scores import ratio
from taxotune.metrics.tree_scores import Scores, from_leaves, only_known, safe_log

Calibration = list[list[float]]
"""One path a text: `[[inverse temperature]]`. Else a level's logistic weights in each row."""

# The fit is pulled towards leaving scores as they are, which keeps it sane on a few rows.
_UNCHANGED = np.array([1.0, 0, 0, 0, 0])
_NEWTON_STEPS = 25


def fit_calibration(scores: Scores, gold: LabelMatrix, task: Task) -> Calibration:
    if _is_one_distribution(task):
        return [[_fit_scale(scores, gold, task)]]
    calibration = []
    calibrated = scores.copy()
    for depth in range(1, len(task.tree.levels) + 1):
        level = _Level(scores, task, depth)
        evidence = level.evidence(calibrated)
        truth = at(gold, level.rows, level.columns)
        known = np.broadcast_to(task.knows(level.rows, level.columns), truth.shape).ravel()
        cases = evidence.reshape(len(evidence), -1).compress(known, axis=1)
        weights = _logistic_fit(cases, truth.ravel()[known])
        _values(calibrated)[level.places] = expit(np.tensordot(weights, evidence, 1))
        calibration.append(weights.tolist())
    return calibration


def calibrate(scores: Scores, calibration: Calibration, task: Task) -> Scores:
    """Probabilities in which no child outscores its parent. No calibration changes only that."""
    tree = task.tree
    if _is_one_distribution(task):
        scale = calibration[0][0] if calibration else 1.0
        return from_leaves(scale * safe_log(scores[:, tree.leaves]), tree)
    calibrated = scores.copy()
    values = _values(calibrated)
    levels = [_Level(scores, task, d + 1) for d in range(len(tree.levels))]
    for level, weights in zip(levels, calibration, strict=False):
        log_odds = np.tensordot(np.array(weights, np.float32), level.evidence(calibrated), 1)
        values[level.places] = expit(log_odds)
    for level in levels[1:]:
        values[level.places] = np.minimum(values[level.places], level.of_parents(calibrated))
    return only_known(calibrated, task)


def _is_one_distribution(task: Task) -> bool:
    """A wide task's scores are not: the right label may be none of those that a text holds."""
    return task.single_path and not task.wide


def _fit_scale(scores: Scores, gold: LabelMatrix, task: Task) -> float:
    # Slow to import, and a model that only predicts has no use for it.
    from scipy.optimize import minimize_scalar

    leaves = task.tree.leaves
    logits = safe_log(scores[:, leaves])
    known = task.knows(np.arange(len(gold))[:, None], leaves)
    truth = gold[:, leaves] & known
    # A text whose label the model cannot know is reason to doubt, and favours no label.
    truth = np.where(truth.any(axis=1, keepdims=True), truth, known)
    shares = ratio(truth, truth.sum(axis=1, keepdims=True)).astype(np.float32)

    def loss(log_scale: float) -> float:
        return log_scale**2 - (shares * log_softmax(np.exp(log_scale) * logits, axis=1)).sum()

    best = minimize_scalar(loss, bounds=(-3, 3), method="bounded", options={"xatol": 0.02})
    return float(np.exp(best.x))


class _Level:
    """The cells that `scores` holds on one level. `places` finds them among its `_values`."""

    places: Any

    def __init__(self, scores: Scores, task: Task, depth: int) -> None:
        self._scores = scores
        self._task = task
        self._depth = depth
        if issparse(scores):
            self.places = np.flatnonzero(task.tree.depths[scores.indices] == depth)
            self.rows = stored_rows(scores)[self.places]
            self.columns = scores.indices[self.places]
        else:
            self.rows = np.arange(len(scores))[:, None]
            self.columns = task.tree.levels[depth - 1]
            self.places = np.s_[:, self.columns]

    def of_parents(self, scores: Scores) -> NDArray:
        return at(scores, self.rows, self._task.tree.parents[self.columns])

    def evidence(self, calibrated: Scores) -> NDArray:
        """5 x cells: own log-odds, the level's best, the parent's, label frequency, and 1."""
        own = _log_odds(_values(self._scores)[self.places])
        best = _log_odds(row_max(self._scores[:, self._task.tree.levels[self._depth - 1]]))
        parent = np.float32(0) if self._depth == 1 else safe_log(self.of_parents(calibrated))
        frequency = self._task.log_frequency_at(self.rows, self.columns)
        return np.stack(np.broadcast_arrays(own, best[self.rows], parent, frequency, np.float32(1)))


def _values(scores: Scores) -> NDArray:
    return scores.data if issparse(scores) else scores


def _log_odds(scores: NDArray) -> NDArray:
    return safe_log(scores) - safe_log(1 - scores)


def _logistic_fit(evidence: NDArray, truth: NDArray) -> NDArray:
    """Newton's method: a general solver is ten times slower on five weights and a million cells."""
    weights = np.zeros(len(evidence), dtype=np.float32)
    for _ in range(_NEWTON_STEPS):
        # The logistic function, by way of numpy's vectorised tanh.
        probability = 0.5 + 0.5 * np.tanh(0.5 * weights @ evidence)
        gradient = evidence @ (probability - truth) + (weights - _UNCHANGED)
        hessian = (evidence * (probability * (1 - probability))) @ evidence.T + np.eye(len(weights))
        step = np.linalg.solve(hessian, gradient)
        weights -= step / max(1, np.abs(step).max() / 2)
        if np.abs(step).max() < 1e-2:
            break
    return weights
