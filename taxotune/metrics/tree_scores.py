"""Moving scores up and down a tree."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from scipy.special import softmax

from taxotune.datasets.matrices import Matrix, at, dense, stored_rows, with_values
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import Taxonomy

Scores = Matrix
"""Texts x columns of `Task.tree`, each a float32 between 0 and 1.

For a wide task it is sparse, and holds each text's best labels and their ancestors.
"""

_SMALLEST = 1e-7
_LABELS_KEPT = 100


def safe_log(scores: NDArray) -> NDArray:
    return np.log(np.maximum(scores, _SMALLEST))


def in_form_of(task: Task, scores: Scores) -> Scores:
    """A learner's scores, sparse if the task is wide and dense if it is not."""
    if not task.wide:
        return dense(scores)
    if issparse(scores):
        return scores
    best = np.argsort(-scores, axis=1)[:, :_LABELS_KEPT]
    rows = np.arange(len(scores)).repeat(best.shape[1])
    kept = task.tree.closed(rows, best.ravel(), len(scores), sparse=True)
    return with_values(kept, at(scores, stored_rows(kept), kept.indices))


def only_known(scores: Scores, task: Task) -> Scores:
    """With 0 for the labels that a model cannot know of."""
    if issparse(scores):
        return with_values(scores, scores.data * task.knows(stored_rows(scores), scores.indices))
    return scores * task.knows(np.arange(len(scores))[:, None], np.arange(scores.shape[1]))


def from_leaves(leaf_logits: NDArray, tree: Taxonomy) -> Scores:
    """One distribution over the leaves, in which an inner node has the sum of its children."""
    scores = np.zeros((len(leaf_logits), len(tree)), dtype=np.float32)
    scores[:, tree.leaves] = softmax(leaf_logits, axis=1)
    for parent, children in sorted(tree.children.items(), reverse=True)[:-1]:
        scores[:, parent] = scores[:, children].sum(axis=1)
    return np.minimum(scores, 1)


def blend_down(log_scores: NDArray, task: Task, blend: float) -> Scores:
    """Multiply each node's score by its parent's to the power `blend`, from the top down."""
    tree = task.tree
    blended = log_scores.astype(np.float32)
    for level in tree.levels[1:]:
        blended[:, level] += blend * blended[:, tree.parents[level]]
    return from_leaves(blended[:, tree.leaves], tree) if task.single_path else np.exp(blended)


def smoothed_votes(votes: NDArray, counts: NDArray, task: Task, blend: float) -> Scores:
    """Scores from shares of votes, in which no vote at all is unlikely but not impossible."""
    prior = counts / (1 + counts.max())
    return blend_down(np.log(0.99 * votes + 0.01 * prior), task, blend)
