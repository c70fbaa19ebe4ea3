"""Each text's likeliest path ends, and the metrics that judge their order.

A text's right answers are the ends of its paths. A text without a label has none, and is left out.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from taxotune.datasets.matrices import at, side_by_side, stored_rows, with_values
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import LabelMatrix, Taxonomy
from taxotune.metrics.tree_scores import Scores

RANKING_NAMES = ("precision", "recall", "ndcg")
REPORTED_RANKS = (1, 3, 5)

Top = NDArray[np.intp]
"""Texts x k columns of `Task.taxonomy`, best first. Where a text has fewer, -1 fills its row."""


def top_ends(probabilities: Scores, task: Task, k: int) -> tuple[Top, NDArray[np.float32]]:
    """The `k` likeliest path ends, and the probability that a path ends at each."""
    columns, values = side_by_side(_ending(probabilities, task))
    is_end = task.tree.is_leaf.copy()
    is_end[list(task.inner_ends)] = True
    is_end[len(task.taxonomy) :] = False
    values = np.where(is_end[columns] & (columns >= 0), values.clip(min=0), -1)
    places = np.argsort(-values, axis=1, kind="stable")[:, :k]
    scores = np.take_along_axis(values, places, axis=1)
    top = np.where(scores < 0, -1, np.take_along_axis(columns, places, axis=1))
    lacking = (0, 0), (0, k - places.shape[1])
    return np.pad(top, lacking, constant_values=-1), np.pad(scores.clip(min=0), lacking)


def _ending(probabilities: Scores, task: Task) -> Scores:
    """A path ends at an inner node as often as it reaches it and goes on to no child."""
    if not task.inner_ends:
        return probabilities
    tree = task.tree
    labels = len(task.taxonomy)
    children = np.flatnonzero(np.isin(tree.parents[:labels], task.inner_ends))
    ones = np.ones(len(children), np.float32)
    to_parent = csr_array((ones, (children, tree.parents[children])), (len(tree), len(tree)))
    onward = probabilities @ to_parent
    if not task.wide:
        return probabilities - onward
    held = at(onward, stored_rows(probabilities), probabilities.indices)
    return with_values(probabilities, probabilities.data - held)


def ranking_figures(name: str, k: int, top: Top, gold: LabelMatrix, taxonomy: Taxonomy) -> NDArray:
    """One figure for each text; NaN for a text without a label."""
    ends = taxonomy.ends(gold[:, : len(taxonomy)])
    top = top[:, :k]
    hits = at(ends, np.arange(len(top))[:, None], top) & (top >= 0)
    wanted = ends.sum(axis=1)
    discounts = 1 / np.log2(np.arange(k) + 2)
    figures = {
        "precision": hits.sum(axis=1) / k,
        "recall": hits.sum(axis=1) / wanted.clip(min=1),
        "ndcg": hits @ discounts / discounts.cumsum()[wanted.clip(1, k) - 1],
    }
    return np.where(wanted > 0, figures[name], np.nan)


def mean_figure(figures: NDArray) -> float:
    counted = figures[~np.isnan(figures)]
    return float(counted.mean()) if len(counted) else 0.0


def summarise_ranking(top: Top, gold: LabelMatrix, taxonomy: Taxonomy) -> dict[str, dict]:
    return {
        f"{name}_at": {
            str(k): mean_figure(ranking_figures(name, k, top, gold, taxonomy))
            for k in REPORTED_RANKS
        }
        for name in RANKING_NAMES
    }
