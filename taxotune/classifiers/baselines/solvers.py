"""Linear models for many labels at once: `|w|^2 / 2 + c * sum(costs * loss(signs, margins))`.

`signs` and `costs` are rows x labels. Both solvers work on a weight for each row and label, where
one factorisation of the rows' dot products serves every label. Ridge takes no costs.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import blas, cholesky, lapack
from scipy.sparse import csr_array

from taxotune.classifiers.baselines.counts import used_columns
from taxotune.classifiers.baselines.gram import products
from taxotune.classifiers.deadline import DeadlineGuard
from taxotune.search_spaces.baselines import block_passes

_OVER_RELAXATION = 1.8
_MOST_ITERATIONS = 60
_TOLERANCE = 0.01

_ROWS_IN_A_BLOCK = 512
_LABELS_AT_ONCE = 64
_ITERATIONS_A_VISIT = 4


@dataclass(frozen=True)
class Objective:
    loss: str
    c: float

    @property
    def rho(self) -> float:
        """ADMM's penalty: between the loss's curvature near the margin, and none far from it."""
        c = self.c
        root = self.c**0.5
        penalties = {
            "ridge": 2 * c,
            "svm": 0.25 * min(c, root),
            "logistic": 0.03 * min(c, 2 * root),
        }
        return penalties[self.loss]

    def inverse_root(self, dot_products: NDArray) -> NDArray:
        """The triangular R for which R'R inverts the kernel, at half the inverse's cost."""
        # Adding 1 gives every row a constant feature, which is liblinear's intercept too.
        kernel = dot_products + 1
        kernel[np.diag_indices_from(kernel)] += 1 / self.rho
        # Transposed, it has the order in which LAPACK can work in place.
        factor = cholesky(kernel.T, lower=True, overwrite_a=True, check_finite=False)
        return lapack.strtri(factor, lower=True, overwrite_c=True)[0]


class _Admm:
    """Some rows' weights, improved a step at a time. Ridge needs one step."""

    def __init__(self, objective: Objective, signs: NDArray, costs: NDArray) -> None:
        self._loss = objective.loss
        self._rho = np.float32(objective.rho)
        self._signs = signs
        self._steps = costs * np.float32(objective.c / objective.rho)
        self._margins = signs.copy()
        self._slack = np.zeros_like(signs)
        self.weights = np.zeros_like(signs)
        self.own_margins = np.zeros_like(signs)

    def step(self, root: NDArray, others: NDArray | float = 0) -> NDArray:
        """`others` is what all other rows add to the margins. Returns each label's change."""
        wanted = self._margins - self._slack - others
        half = blas.strmm(1, root, wanted.T, side=1, lower=True, trans_a=True)
        self.weights = blas.strmm(1, root, half, side=1, lower=True, overwrite_b=True).T
        self.own_margins = wanted - self.weights / self._rho
        if self._loss == "ridge":
            return np.zeros(wanted.shape[1])
        fitted = self.own_margins + others
        previous = self._margins
        signs = self._signs
        moved = _OVER_RELAXATION * fitted + (1 - _OVER_RELAXATION) * previous + self._slack
        self._margins = signs * _PROXIMAL[self._loss](signs * moved, self._steps, signs * previous)
        self._slack = moved - self._margins
        change = np.square(self._margins - previous) + np.square(self._margins - fitted)
        return np.sqrt(change.mean(axis=0))

    def keep(self, labels: NDArray) -> None:
        for name in ("_signs", "_steps", "_margins", "_slack"):
            setattr(self, name, getattr(self, name).compress(labels, axis=1))


def solve_by_gram(
    objective: Objective, dot_products: NDArray, signs: NDArray, costs: NDArray
) -> NDArray:
    """Rows x labels weights, from all rows at once. The intercept is their sum."""
    root = objective.inverse_root(dot_products)
    admm = _Admm(objective, signs, costs)
    weights = np.empty_like(signs)
    unsettled = np.arange(signs.shape[1])
    for iteration in range(1, _MOST_ITERATIONS + 1):
        moving = (admm.step(root) >= _TOLERANCE) & (iteration < _MOST_ITERATIONS)
        if moving.mean() < 0.8:
            weights[:, unsettled[~moving]] = admm.weights[:, ~moving]
            admm.keep(moving)
            unsettled = unsettled[moving]
            if not len(unsettled):
                break
    return weights


def solve_by_blocks(
    objective: Objective, inputs: csr_array, signs: NDArray, costs: NDArray, deadline: float
) -> Iterator[tuple[NDArray, float]]:
    """Each label's feature weights and intercept, in time and memory linear in the rows.

    Coordinate descent as in liblinear, but on a block of rows and many labels at a time.
    """
    random = np.random.default_rng(0)
    height, width = inputs.shape
    blocks = []
    for rows in np.array_split(random.permutation(height), -(-height // _ROWS_IN_A_BLOCK)):
        columns, own = used_columns(inputs[rows])
        blocks.append((rows, columns, own, objective.inverse_root(products(own, own))))
    chunks = np.array_split(np.arange(signs.shape[1]), -(-signs.shape[1] // _LABELS_AT_ONCE))
    passes = block_passes(objective.loss, objective.c)
    guard = DeadlineGuard(len(chunks) * passes * len(blocks), deadline)
    for labels in chunks:
        # The last row holds the intercepts.
        weights = np.zeros((width + 1, len(labels)), dtype=np.float32)
        cells = [np.ix_(rows, labels) for rows, *_ in blocks]
        states = [_Admm(objective, signs[own], costs[own]) for own in cells]
        for passes_left in reversed(range(passes)):
            # Each block pulls the weights its own way, so their mean over the last pass is taken.
            if not passes_left:
                mean = weights.copy()
            for place, index in enumerate(random.permutation(len(blocks))):
                _, columns, own, root = blocks[index]
                admm = states[index]
                used = weights.take(columns, axis=0)
                before = admm.weights
                others = own @ used + weights[-1] - admm.own_margins
                for _ in range(_ITERATIONS_A_VISIT):
                    if not admm.step(root, others).any():
                        break
                moved = admm.weights - before
                change = own.T @ moved
                shift = moved.sum(axis=0)
                weights[columns] = np.add(used, change, out=used)
                weights[-1] += shift
                if not passes_left:
                    share = 1 - place / len(blocks)
                    mean[columns] += share * change
                    mean[-1] += share * shift
                guard.step(1)
        yield from zip(mean[:-1].T, mean[-1], strict=True)


def _squared_hinge_step(point: NDArray, steps: NDArray, _: NDArray) -> NDArray:
    return np.maximum(point, (point + 2 * steps) / (1 + 2 * steps))


def _logistic_step(point: NDArray, steps: NDArray, guess: NDArray) -> NDArray:
    """Two bounded Newton steps from the last iteration's answer, which is already close."""
    for _ in range(2):
        # numpy's tanh is vectorised, and scipy's expit is not.
        wrong = 0.5 - 0.5 * np.tanh(0.5 * guess)
        pull = steps * wrong
        guess = guess - ((guess - point - pull) / (1 + pull * (1 - wrong))).clip(-1, 1)
    return guess


_PROXIMAL = {"svm": _squared_hinge_step, "logistic": _logistic_step}
