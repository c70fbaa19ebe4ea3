"""Dot products between texts and training rows, which serve every label at once."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from taxotune.trainables.sparse.features import Features
from taxotune.trainables.texts import Texts

# A column in more than this share of the rows is multiplied faster as a dense one.
_DENSE_SHARE = 0.03
_MOST_DENSE_WEIGHTS = 4_000_000
# On the log-odds of a usual text. benchmarks/pruning.py measures what the rest are worth.
_LEAST_EFFECT = 1e-4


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


def feature_weights(training: csr_array, row_weights: NDArray, log_odds_per_margin: float) -> Any:
    """Features x labels, from training rows x labels: the same model, without its training rows.

    Where all weights would be many, it is sparse, and lacks those that hardly move any score.
    """
    by_feature, labels = training.T.tocsr(), row_weights.shape[1]
    if by_feature.shape[0] * labels <= _MOST_DENSE_WEIGHTS:
        return by_feature @ row_weights
    # A weight matters by its size, and by how often and how strongly its feature occurs.
    reach = np.sqrt(by_feature.power(2).sum(axis=1) / training.shape[0])
    least = _LEAST_EFFECT / (log_odds_per_margin * reach).clip(min=1e-12)
    at_once, parts = max(1, _MOST_DENSE_WEIGHTS // labels), []
    for start in range(0, by_feature.shape[0], at_once):
        part = slice(start, start + at_once)
        weights = by_feature[part] @ row_weights
        parts.append(csr_array(weights * (np.abs(weights) >= least[part, None])))
    return vstack(parts, format="csr")


def _frequencies(rows: csr_array) -> NDArray:
    return np.bincount(rows.indices, minlength=rows.shape[1])
