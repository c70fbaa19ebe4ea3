"""The weight that each training row gets for each label."""

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve

from taxotune.classifiers.deadline import DeadlineGuard
from taxotune.classifiers.kernel.similarity import KernelInputs, KernelParams

_ROWS_AT_ONCE = 2000
# Landmarks that repeat a text would make the system singular.
_JITTER = 1e-4


class KernelRidge:
    """One factorisation, which then serves any targets."""

    def __init__(self, kernel: NDArray, penalties: NDArray | float) -> None:
        system = kernel.copy()
        system[np.diag_indices_from(system)] += penalties
        # It is symmetric, and LAPACK copies what is not in column order.
        self._factor = cho_factor(system.T, overwrite_a=True, check_finite=False)

    def weights(self, targets: NDArray) -> NDArray[np.float32]:
        factor = self._factor
        found = cho_solve(factor, targets.astype(factor[0].dtype), check_finite=False)
        return np.ascontiguousarray(found, np.float32)


def landmark_weights(
    shape: KernelParams,
    points: KernelInputs,
    targets: NDArray,
    landmarks: KernelInputs,
    deadline: float,
) -> NDArray[np.float32]:
    """The best fit to all rows in which only `landmarks` have weights. It is linear in the rows."""
    # These sums square the kernel's range of scales, which single precision cannot hold.
    system = shape.penalty * shape.kernel(*landmarks.cosines(landmarks)).astype(np.float64)
    moments = np.zeros((len(landmarks), targets.shape[1]))
    guard = DeadlineGuard(len(points), deadline)
    for rows in np.array_split(np.arange(len(points)), 1 + len(points) // _ROWS_AT_ONCE):
        kernel = shape.kernel(*points.take(rows).cosines(landmarks)).astype(np.float64)
        system += kernel.T @ kernel
        moments += kernel.T @ targets[rows]
        guard.step(len(rows))
    return KernelRidge(system, _JITTER).weights(moments)
