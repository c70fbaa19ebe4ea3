"""Moving scores up and down a tree."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import softmax

from taxotune.corpus.task import Task
from taxotune.corpus.taxonomy import Taxonomy

Scores = NDArray[np.float32]
"""Texts x columns of `Task.tree`, each between 0 and 1."""

_SMALLEST = 1e-7


def safe_log(scores: NDArray) -> NDArray:
    return np.log(np.maximum(scores, _SMALLEST))


def from_leaves(leaf_logits: NDArray, tree: Taxonomy) -> Scores:
    """One distribution over the leaves, in which an inner node has the sum of its children."""
    scores = np.zeros((len(leaf_logits), len(tree)), dtype=np.float32)
    scores[:, tree.leaves] = softmax(leaf_logits, axis=1)
    for parent, children in sorted(tree.children.items(), reverse=True)[:-1]:
        scores[:, parent] = scores[:, children].sum(axis=1)
    return np.minimum(scores, 1)


def blend_down(log_scores: NDArray, task: Task, blend: float) -> Scores:
    """Multiply each node's score by its parent's to the power `blend`, from the top down."""
    tree, blended = task.tree, log_scores.astype(np.float32)
    for level in tree.levels[1:]:
        blended[:, level] += blend * blended[:, tree.parents[level]]
    return from_leaves(blended[:, tree.leaves], tree) if task.single_path else np.exp(blended)


def smoothed_votes(votes: NDArray, counts: NDArray, task: Task, blend: float) -> Scores:
    """Scores from shares of votes, in which no vote at all is unlikely but not impossible."""
    prior = counts / (1 + counts.max())
    return blend_down(np.log(0.99 * votes + 0.01 * prior), task, blend)
