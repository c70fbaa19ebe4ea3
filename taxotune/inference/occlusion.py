"""Weighing words by what a model loses without them. It needs only the model's scores."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.special import logit

from taxotune.metrics.words import Marks

_MOST_RUNS = 400
# An encoder would take minutes over each word of a longer text, so there it goes coarse to fine.
_MOST_WORDS_IF_SLOW = 200
_PASSAGES = 24
_PASSAGES_REFINED = 3
_PARTS_OF_A_PASSAGE = 12


def occlusion_weights(
    confidence_with: Callable[[Sequence[Marks]], NDArray], read: Marks, *, slow: bool
) -> NDArray:
    """The fall in log-odds without each word or, in a long text, without its run of words."""
    weights = np.zeros(len(read))
    words = np.flatnonzero(read)

    def weigh(runs: list[NDArray]) -> NDArray:
        without = [~np.isin(np.arange(len(read)), run) for run in runs]
        log_odds = logit(confidence_with([read, *without]).clip(1e-6, 1 - 1e-6))
        falls = log_odds[0] - log_odds[1:]
        weights[np.concatenate(runs)] = np.repeat(falls, [len(run) for run in runs])
        return falls

    if not slow or len(words) <= _MOST_WORDS_IF_SLOW:
        weigh(_runs(words, _MOST_RUNS))
        return weights
    passages = _runs(words, _PASSAGES)
    heaviest = np.argsort(-weigh(passages))[:_PASSAGES_REFINED]
    # The other passages' falls are shared among their parts, to put all on one scale.
    weights /= _PARTS_OF_A_PASSAGE
    weigh([part for index in heaviest for part in _runs(passages[index], _PARTS_OF_A_PASSAGE)])
    return weights


def _runs(words: NDArray, most: int) -> list[NDArray]:
    return np.array_split(words, max(1, min(len(words), most)))
