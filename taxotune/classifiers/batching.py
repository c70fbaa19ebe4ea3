"""Batches for a pass that only reads."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

_LEAST_TOKENS_A_TEXT = 8


def similar_lengths(lengths: NDArray, tokens_at_once: int) -> Iterator[NDArray]:
    """Every row once, with others of similar length. The order shows the typical speed early."""
    order = np.argsort(lengths, kind="stable")
    batch_of_row = np.cumsum(lengths[order].clip(min=_LEAST_TOKENS_A_TEXT)) // tokens_at_once
    batches = np.split(order, np.flatnonzero(np.diff(batch_of_row)) + 1)
    return (batches[index] for index in np.random.default_rng(0).permutation(len(batches)))
