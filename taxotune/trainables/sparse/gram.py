"""Linear models for all labels at once, from the dot products between training rows."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve, get_lapack_funcs
from scipy.sparse import csr_array
from scipy.special import expit

from taxotune.trainables.sparse.features import Features
from taxotune.trainables.texts import Texts

# A column in more than this share of the rows is multiplied faster as a dense one.
_DENSE_SHARE = 0.03
_OVER_RELAXATION = 1.8
_MOST_ITERATIONS = 60
_TOLERANCE = 0.01


def similarities(features: Features, texts: Texts, training: Sequence[csr_array]) -> NDArray:
    """Texts x training rows. `training` holds the training rows of each block."""
    total = np.zeros((len(texts), training[0].shape[0]), dtype=np.float32)
    for block, rows in zip(features.blocks, training, strict=True):
        products = texts.shared(
            ("products", block.key),
            lambda block=block, rows=rows: _products(block.transform(texts), rows),  # type: ignore[misc]
        )
        total += np.float32(block.weight) * products
    return total


def _products(left: csr_array, right: csr_array) -> NDArray:
    frequency = np.bincount(right.indices, minlength=right.shape[1])
    common = frequency > _DENSE_SHARE * right.shape[0]
    dense = left[:, common].toarray() @ right[:, common].toarray().T
    return dense + (left[:, ~common] @ right[:, ~common].T).toarray()


def solve_dual(kernel: NDArray, signs: NDArray, costs: NDArray, loss: str, c: float) -> NDArray:
    """Rows x labels weights `a` that minimise `a'Ka / 2 + c * sum(costs * loss(signs, Ka))`.

    Ridge has a closed form, and no costs. The others run ADMM: one inverse serves every label,
    so that an iteration is a single matrix product. `kernel` is overwritten.
    """
    if loss == "ridge":
        kernel[np.diag_indices_from(kernel)] += 1 / (2 * c)
        return cho_solve(cho_factor(kernel, overwrite_a=True, check_finite=False), signs)
    # Between the curvature of the loss near the margin and far from it, where it has none.
    rho = 0.25 * min(c, c**0.5) if loss == "svm" else 0.03 * min(c, 2 * c**0.5)
    kernel[np.diag_indices_from(kernel)] += 1 / rho
    inverse, steps = _invert(kernel), costs * np.float32(c / rho)
    margins, slack = signs.copy(), np.zeros_like(signs)
    for _ in range(_MOST_ITERATIONS):
        wanted = margins - slack
        weights = inverse @ wanted
        fitted = wanted - weights / np.float32(rho)
        moved = _OVER_RELAXATION * fitted + (1 - _OVER_RELAXATION) * margins + slack
        previous = margins
        margins = signs * _PROXIMAL[loss](signs * moved, steps, signs * margins)
        slack = moved - margins
        change = np.square(margins - previous) + np.square(margins - fitted)
        if change.mean(axis=0).max() < _TOLERANCE**2:
            break
    return weights


def _invert(matrix: NDArray) -> NDArray:
    factor, _ = cho_factor(matrix.T, lower=True, overwrite_a=True, check_finite=False)
    lower = np.tril(get_lapack_funcs("potri", (factor,))(factor, lower=True, overwrite_c=True)[0])
    return lower + np.tril(lower, -1).T


def _squared_hinge_step(point: NDArray, steps: NDArray, _: NDArray) -> NDArray:
    return np.maximum(point, (point + 2 * steps) / (1 + 2 * steps))


def _logistic_step(point: NDArray, steps: NDArray, guess: NDArray) -> NDArray:
    """Two bounded Newton steps from the last iteration's answer, which is already close."""
    for _ in range(2):
        wrong = expit(-guess)
        newton = (guess - point - steps * wrong) / (1 + steps * wrong * (1 - wrong))
        guess = guess - newton.clip(-1, 1)
    return guess


_PROXIMAL = {"svm": _squared_hinge_step, "logistic": _logistic_step}
