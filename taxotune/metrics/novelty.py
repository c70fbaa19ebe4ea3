"""Novelty detection: how far a text is from those that a model was trained on.

A threshold on probability alone lets many foreign texts through, and all where the task is easy.
"""

import zlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from scipy.special import logit

from taxotune.datasets.duplicates import first_of_each_group, groups_of
from taxotune.datasets.normalising import normalised
from taxotune.datasets.task import Task
from taxotune.metrics.tree_scores import Scores
from taxotune.metrics.words import find_words, is_punctuation

_CHARACTERS_READ = 600
_MOST_CHARACTERS = 400_000
_VECTORS_SAMPLED = 500
_SAME_TEXT = 0.999
# Where all training texts look alike, a slight difference must not count as a large one.
_LEAST_COSINE_SPREAD = 0.1
_LEAST_SHARE_SPREAD = 0.2
_LEAST_LOG_ODDS_SPREAD = 1.0
# On the scale of `RobustScale`. Confidence falls for about 4 in 100 texts of the usual kind.
_NEARNESS_WEIGHT = 0.6
_NOVEL_FROM = 0.85
_FALL = 0.2


@dataclass(frozen=True)
class RobustScale:
    """Puts a signal on a scale where 0 is the median text, and 1 the lowest twentieth."""

    median: float
    spread: float

    @classmethod
    def of(cls, values: NDArray, least_spread: float) -> "RobustScale":
        low, median = np.quantile(values, [0.05, 0.5]).tolist()
        return cls(median, max(median - low, least_spread))

    @classmethod
    def peak(cls, probabilities: Scores, task: Task) -> "RobustScale":
        return cls.of(peaks(probabilities, task), _LEAST_LOG_ODDS_SPREAD)

    def shortfall(self, values: NDArray) -> NDArray:
        return (self.median - values) / self.spread


def peaks(probabilities: Scores, task: Task) -> NDArray:
    """The log-odds of each text's likeliest leaf."""
    best = probabilities[:, task.tree.leaves].max(axis=1)
    return logit((best.toarray().ravel() if issparse(best) else best).clip(1e-6, 1 - 1e-6))


def in_scope_factor(distance: NDArray, doubt: NDArray) -> NDArray:
    """1 for most texts, and towards 0 for a text that is both far away and like no label."""
    novelty = _NEARNESS_WEIGHT * distance + (1 - _NEARNESS_WEIGHT) * doubt
    return np.exp(-(novelty - _NOVEL_FROM).clip(min=0) / _FALL)


@dataclass(frozen=True)
class Vocabulary:
    """Distance by the words that training texts had. It suits any model."""

    hashes: list[int]
    counts: list[int]
    """The texts that had each word."""
    usual: RobustScale

    @classmethod
    @lru_cache(maxsize=1)
    def of(cls, texts: tuple[str, ...], *, normalise: bool = True) -> "Vocabulary":
        """Cached, since all the models of a sweep have the same one."""
        step = 1 + sum(min(len(text), _CHARACTERS_READ) for text in texts) // _MOST_CHARACTERS
        sample = tuple(map(normalised, texts[::step])) if normalise else texts[::step]
        # A text counts once, or its near-duplicates would make it look well known.
        distinct = (sample[place] for place in first_of_each_group(groups_of(sample)))
        words = list(dict.fromkeys(map(_hashed_words, distinct)))
        counts = Counter(word for own in words for word in own)
        # Each text is measured as a new one would be: without its own part of the counts.
        known = [_known_share([counts[word] - 1 for word in own]) for own in words]
        # Sorted, since the order of first use would spell out the texts.
        hashes = sorted(counts)
        scale = RobustScale.of(np.array(known), _LEAST_SHARE_SPREAD)
        return cls(hashes, [counts[word] for word in hashes], scale)

    def distance(self, texts: Sequence[str]) -> NDArray:
        counts = ([self._count_of.get(word, 0) for word in _hashed_words(t)] for t in texts)
        return self.usual.shortfall(np.array(list(map(_known_share, counts))))

    @cached_property
    def _count_of(self) -> dict[int, int]:
        return dict(zip(self.hashes, self.counts, strict=True))


def _hashed_words(text: str) -> frozenset[int]:
    text = text[:_CHARACTERS_READ].casefold()
    words = (text[start:end] for start, end in find_words(text))
    return frozenset(zlib.crc32(word.encode()) for word in words if not is_punctuation(word))


def _known_share(counts: list[int]) -> float:
    """Of a text's words. One that a single training text had is half known."""
    return sum(count / (count + 1) for count in counts) / max(1, len(counts))


class Neighbourhood:
    """Distance to the nearest training text, for a model that keeps their sentence vectors."""

    def __init__(self, vectors: NDArray) -> None:
        self._vectors = vectors
        cosines = vectors[:: 1 + len(vectors) // _VECTORS_SAMPLED] @ vectors.T
        to_another = cosines.max(axis=1, where=cosines < _SAME_TEXT, initial=0)
        self._scale = RobustScale.of(to_another, _LEAST_COSINE_SPREAD)

    def distance(self, vectors: NDArray) -> NDArray:
        return self._scale.shortfall((vectors @ self._vectors.T).max(axis=1))
