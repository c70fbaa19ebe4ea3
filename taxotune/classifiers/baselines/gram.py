"""Dot products between texts and training rows, which serve every label at once."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from taxotune.classifiers.baselines.features import Features
from taxotune.classifiers.texts import Texts
from taxotune.datasets.matrices import dense as as_dense

# A column in more than this share of the rows is multiplied faster as a dense one.
_DENSE_SHARE = 0.03
_MOST_DENSE_WEIGHTS = 4_000_000
# On the log-odds of a usual text. benchmarks/pruning.py measures what the rest are worth.
_LEAST_EFFECT = 3e-5
# As in absolute discounting of n-gram counts.
_DISCOUNT = 0.75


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
    dense = right[:, common].toarray()
    sparse = right[:, ~common]
    if left is right:
        # BLAS halves the work when it sees one array on both sides.
        return dense @ dense.T + (sparse @ sparse.T).toarray()
    return left[:, common].toarray() @ dense.T + (left[:, ~common] @ sparse.T).toarray()


class FeatureWeights(NamedTuple):
    """A linear model in a form that holds no training row."""

    weights: Any
    """Features x labels; sparse where dense would be large."""
    bias: NDArray

    @classmethod
    def of(
        cls, training: csr_array, row_weights: NDArray, log_odds_per_margin: float
    ) -> "FeatureWeights":
        """From training rows x labels. A large model goes without the weights that hardly count."""
        by_feature = training.T.tocsr()
        labels = row_weights.shape[1]
        bias = np.zeros(labels, dtype=np.float32)
        if by_feature.shape[0] * labels <= _MOST_DENSE_WEIGHTS:
            return cls(by_feature @ row_weights, bias)
        # A weight counts by its size, and by how often and how strongly its feature occurs.
        mean = by_feature.mean(axis=1)
        squares = by_feature.power(2).mean(axis=1)
        least = _LEAST_EFFECT / (log_odds_per_margin * np.sqrt(squares)).clip(min=1e-12)
        least = least.astype(np.float32)
        # A new text has a rare feature less often than the texts that brought it in.
        frequency = np.diff(by_feature.indptr).clip(min=1)
        mean = (mean * (frequency - _DISCOUNT) / frequency).astype(np.float32)
        at_once = max(1, _MOST_DENSE_WEIGHTS // labels)
        parts = []
        for start in range(0, by_feature.shape[0], at_once):
            part = slice(start, start + at_once)
            weights = by_feature[part] @ row_weights
            parts.append(_taken_out(weights, np.abs(weights) >= least[part, None]))
            # Many small weights of one sign add up, so their usual sum goes into the bias.
            bias += mean[part] @ weights
        return cls(vstack(parts, format="csr"), bias)

    def margins(self, inputs: csr_array) -> NDArray:
        return as_dense(inputs @ self.weights) + self.bias


def _taken_out(weights: NDArray, wanted: NDArray[np.bool_]) -> csr_array:
    """The `wanted` weights, which become 0 in `weights`."""
    places = np.flatnonzero(wanted).astype(np.int32)
    height, width = weights.shape
    starts = np.searchsorted(places, width * np.arange(height + 1)).astype(np.int32)
    kept = csr_array((weights.take(places), places % width, starts), weights.shape)
    weights.put(places, 0)
    return kept


def _frequencies(rows: csr_array) -> NDArray:
    return np.bincount(rows.indices, minlength=rows.shape[1])
