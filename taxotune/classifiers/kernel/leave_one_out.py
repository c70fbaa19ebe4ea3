"""Leave-one-out cross-validation, in closed form, to choose the kernel's parameters.

Each training row is predicted from all the others, without a fit for each.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import eigh
from scipy.special import log_softmax

from taxotune.classifiers.deadline import DeadlineGuard
from taxotune.classifiers.kernel.similarity import KernelInputs, KernelParams
from taxotune.datasets.task import Task
from taxotune.search_spaces.kernel import USUAL_KERNELS_TRIED

# A regression on 0 and 1 becomes log-odds with about this slope.
_USUAL_SLOPE = 8.0
_NEWTON_STEPS = 5
_CHOICES = {
    "gamma": (0.5, 1.0, 2.0, 4.0),
    "tfidf_share": (0.03, 0.1, 0.25, 0.5, 0.75),
    "penalty": (0.01, 0.03, 0.1, 0.3, 1.0, 3.0),
}
_START = {"gamma": 2.0, "tfidf_share": 0.25}


def left_out_predictions(
    kernel: NDArray, targets: NDArray, groups: NDArray, penalties: Sequence[float]
) -> Iterator[NDArray]:
    """For each penalty, exactly what a fit without a row's group would predict for that row."""
    values, basis = eigh(kernel, driver="evd", check_finite=False)
    rotated = basis.T @ targets
    sizes = np.bincount(groups)[groups]
    by_group = np.argsort(groups, kind="stable")
    # Groups of one size are solved together, as groups x members.
    stacks = [by_group[sizes[by_group] == size].reshape(-1, size) for size in np.unique(sizes)]
    for penalty in penalties:
        scaled = basis / (values.clip(min=0) + np.float32(penalty))
        weights = scaled @ rotated
        errors = np.empty_like(targets)
        for members in stacks:
            inverse_blocks = scaled[members] @ basis[members].transpose(0, 2, 1)
            errors[members] = np.linalg.inv(inverse_blocks) @ weights[members]
        yield targets - errors


def choose_kernel_params(
    inputs: KernelInputs,
    targets: NDArray,
    groups: NDArray,
    judged: NDArray[np.bool_],
    task: Task,
    fixed: Mapping[str, float],
    deadline: float,
) -> tuple[KernelParams, float]:
    """The best parameters for the `judged` rows, and the slope that makes predictions logits."""
    choices = {
        name: (fixed[name],) if name in fixed else _CHOICES[name] for name in KernelParams._fields
    }
    cosines = inputs.cosines(inputs)
    guard = DeadlineGuard(USUAL_KERNELS_TRIED, deadline)

    @cache
    def outcome(gamma: float, tfidf_share: float) -> tuple[float, float, KernelParams]:
        candidates = [KernelParams(gamma, tfidf_share, penalty) for penalty in choices["penalty"]]
        kernel = candidates[0].scaled_to(inputs.vectors).kernel(*cosines)
        found = left_out_predictions(kernel, targets, groups, choices["penalty"])
        losses = [_loss(predictions[judged], targets[judged], task) for predictions in found]
        guard.step(1)
        return min((*loss, one) for loss, one in zip(losses, candidates, strict=True))

    # Each pair costs an eigendecomposition, so it walks downhill and does not try them all.
    best = outcome(*(fixed.get(name, value) for name, value in _START.items()))
    while True:
        gamma, share, _ = best[2]
        around = [(other, share) for other in _around(gamma, choices["gamma"])]
        around += [(gamma, other) for other in _around(share, choices["tfidf_share"])]
        step = min(outcome(*pair) for pair in around)
        if step is best:
            return best[2], best[1]
        best = step


def _around(value: float, values: Sequence[float]) -> Sequence[float]:
    place = values.index(value)
    return values[max(0, place - 1) : place + 2]


def _loss(predictions: NDArray, targets: NDArray, task: Task) -> tuple[float, float]:
    """The loss and the slope. Likelihood is a steadier guide than accuracy."""
    if not task.single_path:
        return float(np.square(predictions - targets).sum()), _USUAL_SLOPE
    predictions = predictions[:, task.tree.leaves]
    right = (predictions * targets[:, task.tree.leaves]).sum()
    slope = _USUAL_SLOPE
    for _ in range(_NEWTON_STEPS):
        shares = np.exp(log_softmax(slope * predictions, axis=1))
        means = (shares * predictions).sum(axis=1)
        # A weak pull to 0 keeps the slope finite where every row is right.
        gradient = means.sum() - right + slope / _USUAL_SLOPE**2
        curvature = (shares * predictions**2).sum() - means @ means + 1 / _USUAL_SLOPE**2
        slope = float(np.clip(slope - gradient / curvature, slope / 2, slope * 2))
    log_shares = log_softmax(slope * predictions, axis=1)
    return -float((log_shares * targets[:, task.tree.leaves]).sum()), slope
