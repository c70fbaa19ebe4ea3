"""Learning from unlabelled texts, by guessing their labels and fitting again."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, diags_array
from scipy.special import softmax

from taxotune.classifiers.kernel.solving import KernelRidge
from taxotune.datasets.task import Task
from taxotune.metrics.tree_scores import from_leaves, safe_log

_ROUNDS = 2
_NEIGHBOURS = 10
_SPREADING_STEPS = 10
_BALANCING_STEPS = 10
_SHARPNESS = 2


def weights_with_guesses(
    kernel: NDArray, targets: NDArray, penalty: float, trust: float, slope: float, task: Task
) -> NDArray[np.float32]:
    """`kernel` has the rows of `targets` first. A guessed row counts as `trust` of a known one."""
    known = len(targets)
    weights = KernelRidge(kernel[:known, :known], penalty).weights(targets)
    ridge = KernelRidge(kernel, np.where(np.arange(len(kernel)) < known, penalty, penalty / trust))
    graph = _neighbour_graph(kernel)[known:]
    for _ in range(_ROUNDS):
        predictions = kernel[known:, : len(weights)] @ weights
        if task.single_path:
            leaves = task.tree.leaves
            shares = _spread(softmax(slope * predictions[:, leaves], 1), targets[:, leaves], graph)
            balanced = _balanced(shares, targets[:, leaves].mean(axis=0))
            guesses = from_leaves(_SHARPNESS * safe_log(balanced), task.tree)
        else:
            guesses = _spread(predictions.clip(0, 1), targets, graph)
        weights = ridge.weights(np.vstack([targets, guesses]))
    return weights


def _neighbour_graph(kernel: NDArray) -> csr_array:
    """Each row averages its nearest rows, and those to which it is among the nearest."""
    size = len(kernel)
    # A row is nearly always its own nearest.
    count = min(_NEIGHBOURS + 1, size)
    nearest = np.array([np.argpartition(row, -count)[-count:].copy() for row in kernel])
    rows = np.arange(size).repeat(count)
    links = csr_array((rows != nearest.ravel(), (rows, nearest.ravel())), kernel.shape, np.float32)
    links = links + links.T
    return csr_array(diags_array(1 / links.sum(axis=1)) @ links)


def _spread(own: NDArray, targets: NDArray, graph: csr_array) -> NDArray:
    guesses = own
    for _ in range(_SPREADING_STEPS):
        guesses = (own + graph @ np.vstack([targets, guesses])) / 2
    return guesses


def _balanced(shares: NDArray, wanted: NDArray) -> NDArray:
    """Without this, the labels that are guessed too often draw ever more texts to them."""
    for _ in range(_BALANCING_STEPS):
        shares = shares * (wanted / shares.mean(axis=0).clip(min=1e-9))
        shares /= shares.sum(axis=1, keepdims=True).clip(min=1e-9)
    return shares
