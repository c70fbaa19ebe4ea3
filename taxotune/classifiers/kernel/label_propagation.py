"""Label propagation: learning from unlabelled texts by giving them pseudo-labels.

A model's own predictions are smoothed over a nearest-neighbour graph, and then it is fitted again.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array
from scipy.special import softmax

from taxotune.classifiers.kernel.solving import KernelRidge
from taxotune.datasets.task import Task
from taxotune.metrics.tree_scores import from_leaves, safe_log

_ROUNDS = 2
_NEIGHBOURS = 10
_PROPAGATION_STEPS = 10
_BALANCING_STEPS = 10
_SHARPNESS = 2


def weights_with_pseudo_labels(
    kernel: NDArray,
    targets: NDArray,
    penalty: float,
    unlabelled_weight: float,
    slope: float,
    task: Task,
) -> NDArray[np.float32]:
    """`kernel` has the rows of `targets` first. A labelled row has a weight of 1."""
    known = len(targets)
    weights = KernelRidge(kernel[:known, :known], penalty).weights(targets)
    ridge = KernelRidge(
        kernel, np.where(np.arange(len(kernel)) < known, penalty, penalty / unlabelled_weight)
    )
    graph = neighbour_graph(kernel, _NEIGHBOURS)[known:]
    for _ in range(_ROUNDS):
        predictions = kernel[known:, : len(weights)] @ weights
        if task.single_path:
            leaves = task.tree.leaves
            shares = _propagated(
                softmax(slope * predictions[:, leaves], 1), targets[:, leaves], graph
            )
            balanced = _balanced(shares, targets[:, leaves].mean(axis=0))
            pseudo_labels = from_leaves(_SHARPNESS * safe_log(balanced), task.tree)
        else:
            pseudo_labels = _propagated(predictions.clip(0, 1), targets, graph)
        weights = ridge.weights(np.vstack([targets, pseudo_labels]))
    return weights


def neighbour_graph(kernel: NDArray, neighbours: int) -> csr_array:
    """Each row averages its nearest rows, and those to which it is among the nearest."""
    size = len(kernel)
    # A row is nearly always its own nearest.
    count = min(neighbours + 1, size)
    nearest = np.array([np.argpartition(row, -count)[-count:].copy() for row in kernel])
    rows = np.arange(size).repeat(count)
    links = csr_array((rows != nearest.ravel(), (rows, nearest.ravel())), kernel.shape, np.float32)
    links = links + links.T
    return csr_array(diags_array(1 / links.sum(axis=1).clip(min=1)) @ links)


def _propagated(own: NDArray, targets: NDArray, graph: csr_array) -> NDArray:
    pseudo_labels = own
    for _ in range(_PROPAGATION_STEPS):
        pseudo_labels = (own + graph @ np.vstack([targets, pseudo_labels])) / 2
    return pseudo_labels


def _balanced(shares: NDArray, wanted: NDArray) -> NDArray:
    """Without this, the labels that are predicted too often draw ever more texts to them."""
    for _ in range(_BALANCING_STEPS):
        shares = shares * (wanted / shares.mean(axis=0).clip(min=1e-9))
        shares /= shares.sum(axis=1, keepdims=True).clip(min=1e-9)
    return shares
