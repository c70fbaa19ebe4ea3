"""Turning any model's scores into probabilities that mean what they say."""

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar
from scipy.special import expit, log_softmax

from taxotune.corpus.task import Task
from taxotune.corpus.taxonomy import LabelMatrix
from taxotune.scoring.metrics import ratio
from taxotune.scoring.tree_scores import Scores, from_leaves, safe_log

Calibration = list[list[float]]
"""One path a text: `[[inverse temperature]]`. Else a level's logistic weights in each row."""

# The fit is pulled towards leaving scores as they are, which keeps it sane on a few rows.
_UNCHANGED = np.array([1.0, 0, 0, 0, 0])
_NEWTON_STEPS = 25


def fit_calibration(scores: Scores, gold: LabelMatrix, task: Task) -> Calibration:
    tree, known = task.tree, np.broadcast_to(task.known, gold.shape)
    if task.single_path:
        logits, truth = safe_log(scores[:, tree.leaves]), (gold & known)[:, tree.leaves]
        # A text whose label the model cannot know is reason to doubt, and favours no label.
        truth = np.where(truth.any(axis=1, keepdims=True), truth, known[:, tree.leaves])
        shares = ratio(truth, truth.sum(axis=1, keepdims=True)).astype(np.float32)

        def loss(log_scale: float) -> float:
            return log_scale**2 - (shares * log_softmax(np.exp(log_scale) * logits, axis=1)).sum()

        best = minimize_scalar(loss, bounds=(-3, 3), method="bounded", options={"xatol": 0.02})
        return [[float(np.exp(best.x))]]
    calibration, calibrated = [], np.ones_like(scores)
    for level in tree.levels:
        evidence = _evidence(scores, calibrated, level, task)
        counted = known[:, level].ravel()
        cases = evidence.reshape(len(evidence), -1).compress(counted, axis=1)
        weights = _logistic_fit(cases, gold[:, level].ravel()[counted])
        calibrated[:, level] = expit(np.tensordot(weights, evidence, 1))
        calibration.append(weights.tolist())
    return calibration


def calibrate(scores: Scores, calibration: Calibration, task: Task) -> Scores:
    """Probabilities in which no child outscores its parent. No calibration changes only that."""
    tree = task.tree
    if task.single_path:
        scale = calibration[0][0] if calibration else 1.0
        return from_leaves(scale * safe_log(scores[:, tree.leaves]), tree)
    calibrated = np.ones_like(scores) if calibration else scores.copy()
    for level, weights in zip(tree.levels, calibration, strict=False):
        evidence = _evidence(scores, calibrated, level, task)
        calibrated[:, level] = expit(np.tensordot(np.array(weights, np.float32), evidence, 1))
    calibrated *= task.known
    for level in tree.levels[1:]:
        calibrated[:, level] = np.minimum(calibrated[:, level], calibrated[:, tree.parents[level]])
    return calibrated


def _evidence(scores: Scores, calibrated: Scores, level: NDArray, task: Task) -> NDArray:
    """5 x texts x nodes: own log-odds, the level's best, the parent's, label frequency, and 1."""
    own = safe_log(scores[:, level]) - safe_log(1 - scores[:, level])
    is_top = task.tree.depths[level[0]] == 1
    parent = np.float32(0) if is_top else safe_log(calibrated[:, task.tree.parents[level]])
    best = own.max(axis=1, keepdims=True)
    frequency = task.log_frequency[..., level]
    return np.stack(np.broadcast_arrays(own, best, parent, frequency, np.float32(1)))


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
