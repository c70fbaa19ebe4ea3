"""A model's confidence in each text's labels, and the threshold that keeps a precision."""

import math

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import coo_array

from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import ROOT, LabelMatrix
from taxotune.metrics.tree_scores import Scores, safe_log

# A threshold rests on the lower end of a one-sided 75% interval. Aiming at the precision itself
# falls short in about one case in four; a stricter bound costs many rows for little.
_STANDARD_ERRORS = 0.674
# A precision is promised only on so many rows that it would show as this many errors.
_FEWEST_ERRORS_TO_SHOW = 2
_BINS = 10


def confidence_by_level(probabilities: Scores, chosen: LabelMatrix, task: Task) -> NDArray:
    """Texts x levels: the probability that the chosen labels are all right, down to that level."""
    tree = task.tree
    logs = np.zeros((chosen.shape[0], len(tree.levels)))
    cells = coo_array(chosen if task.single_path else probabilities + chosen)
    if not cells.nnz:
        return np.exp(logs)
    rows, columns = cells.coords
    parents = tree.parents[columns]
    is_top = parents == ROOT
    # By the chain rule: each label is there, or is not, given that its parent is.
    given_parent = probabilities[rows, columns] / np.where(
        is_top, 1, probabilities[rows, parents].clip(min=1e-7)
    )
    agreeing = np.where(chosen[rows, columns], given_parent, 1 - given_parent).clip(max=1)
    counted = is_top | chosen[rows, parents]
    np.add.at(logs, (rows, tree.depths[columns] - 1), counted * safe_log(agreeing))
    return np.exp(logs.cumsum(axis=1))


def right_levels(gold: LabelMatrix, chosen: LabelMatrix, task: Task) -> NDArray:
    """For each text, how many levels from the top hold no mistake."""
    rows, columns = coo_array(gold != chosen).coords
    levels = np.full(gold.shape[0], len(task.tree.levels))
    np.minimum.at(levels, rows, task.tree.depths[columns] - 1)
    return levels


def rows_needed(precision: float) -> int:
    return math.ceil(round(_FEWEST_ERRORS_TO_SHOW / (1 - precision), 6))


def curve(confidence: NDArray, right: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Each possible threshold, highest first, with the rows that it accepts and the share right."""
    order = np.argsort(-confidence, kind="stable")
    # Rows of equal confidence are accepted together or not at all.
    last = np.flatnonzero(np.diff(confidence[order], append=-np.inf))
    return confidence[order][last], last + 1, right[order].cumsum()[last] / (last + 1)


def threshold_for(precision: float, confidence: NDArray, right: NDArray) -> float:
    """The lowest threshold that keeps `precision` on these rows with a margin, or infinity."""
    thresholds, count, share = curve(confidence, right)
    # Wilson's bound.
    spread = _STANDARD_ERRORS**2 / count
    margin = np.sqrt(spread * share * (1 - share) + spread**2 / 4)
    lower = (share + spread / 2 - margin) / (1 + spread)
    keeps_precision = (lower >= precision) & (count >= rows_needed(precision))
    return float(thresholds[keeps_precision].min(initial=np.inf))


def reliability(confidence: NDArray, right: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """For each tenth of the scale that has rows: their count, mean confidence and share right."""
    bins = (confidence * _BINS).astype(int).clip(max=_BINS - 1)
    counts = np.bincount(bins)
    used = counts > 0
    said, seen = (np.bincount(bins, values)[used] / counts[used] for values in (confidence, right))
    return counts[used], said, seen


def calibration_error(confidence: NDArray, right: NDArray) -> float:
    counts, said, seen = reliability(confidence, right)
    return float(np.average(np.abs(said - seen), weights=counts))
