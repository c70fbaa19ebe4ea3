"""Dot products between texts and training rows, which serve every label at once."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from taxotune.trainables.sparse.features import Features
from taxotune.trainables.texts import Texts

# A column in more than this share of the rows is multiplied faster as a dense one.
_DENSE_SHARE = 0.03
_MOST_EXPANDED_WEIGHTS = 20_000_000


def similarities(features: Features, texts: Texts, training: Sequence[csr_array]) -> NDArray:
    """Texts x training rows. `training` holds the training rows of each block."""
    total = np.zeros((len(texts), training[0].shape[0]), dtype=np.float32)
    for block, rows in zip(features.blocks, training, strict=True):
        total += np.float32(block.weight) * texts.shared(
            ("products", block.key),
            lambda block=block, rows=rows: products(block.transform(texts), rows),  # type: ignore[misc]
        )
    return total


def products(left: csr_array, right: csr_array) -> NDArray:
    common = _frequencies(right) > _DENSE_SHARE * right.shape[0]
    dense, sparse = right[:, common].toarray(), right[:, ~common]
    if left is right:
        # BLAS halves the work when it sees one array on both sides.
        return dense @ dense.T + (sparse @ sparse.T).toarray()
    return left[:, common].toarray() @ dense.T + (left[:, ~common] @ sparse.T).toarray()


class Expansion:
    """A model with a weight for each training row, made quick for new texts.

    Weights for every feature and label could take gigabytes. So only the commonest features get
    them, and a rare one is looked up in the few training rows that have it.
    """

    def __init__(self, training: csr_array, row_weights: NDArray) -> None:
        frequencies, by_feature = _frequencies(training), training.T.tocsr()
        commonest = np.argsort(-frequencies)[: _MOST_EXPANDED_WEIGHTS // row_weights.shape[1]]
        self._common = np.isin(np.arange(len(frequencies)), commonest) & (frequencies > 1)
        self._feature_weights = by_feature[self._common] @ row_weights
        self._rare, self._row_weights = by_feature[~self._common], row_weights

    def margins(self, inputs: csr_array) -> NDArray:
        through_rows = (inputs[:, ~self._common] @ self._rare) @ self._row_weights
        return inputs[:, self._common] @ self._feature_weights + through_rows


def _frequencies(rows: csr_array) -> NDArray:
    return np.bincount(rows.indices, minlength=rows.shape[1])
