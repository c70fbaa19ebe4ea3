"""Kernel ridge regression: the weight that each training row gets for each label."""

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

    def leave_one_out(self, targets: NDArray) -> NDArray[np.float32]:
        """What each row would be predicted to have, had it not been among the rows."""
        inverse_diagonal = np.diag(self.weights(np.eye(len(targets), dtype=np.float32)))
        return targets - self.weights(targets) / inverse_diagonal[:, None]


def landmark_weights(
    kernel_params: KernelParams,
    inputs: KernelInputs,
    targets: NDArray,
    landmarks: KernelInputs,
    deadline: float,
) -> NDArray[np.float32]:
    """The Nyström approximation: the best fit in which only `landmarks` have weights.

    Its time is linear in the rows.
    """
    # These sums square the kernel's range of scales, which single precision cannot hold.
    system = kernel_params.penalty * kernel_params.kernel(*landmarks.cosines(landmarks)).astype(
        np.float64
    )
    moments = np.zeros((len(landmarks), targets.shape[1]))
    guard = DeadlineGuard(len(inputs), deadline)
    for rows in np.array_split(np.arange(len(inputs)), 1 + len(inputs) // _ROWS_AT_ONCE):
        kernel = kernel_params.kernel(*inputs.take(rows).cosines(landmarks)).astype(np.float64)
        system += kernel.T @ kernel
        moments += kernel.T @ targets[rows]
        guard.step(len(rows))
    return KernelRidge(system, _JITTER).weights(moments)
