"""N-gram counts by hash. They need no vocabulary, so one count serves every fold and trial."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.sparse import csr_array
from sklearn.feature_extraction import FeatureHasher

_BUCKETS = 2**30
_TOKEN_PATTERNS = {"words": re.compile(r"\b\w\w+\b"), "all": re.compile(r"^(?=)|\w+|[^\w\s]")}
_SHORTEST_CHARACTER_NGRAM = 2


def hashed_counts(token_lists: Iterable[Iterable[str]]) -> csr_array:
    hasher = FeatureHasher(_BUCKETS, input_type="string", dtype=np.float32, alternate_sign=False)
    return csr_array(hasher.transform(token_lists))


def word_counts(texts: Sequence[str], tokens: str, longest: int) -> csr_array:
    """`tokens` is "words" (scikit-learn's), or "all": also letters, signs and the text's start."""

    def ngrams(text: str) -> list[str]:
        words = _TOKEN_PATTERNS[tokens].findall(text.lower())
        return [
            " ".join(words[start : start + n])
            for n in range(1, longest + 1)
            for start in range(len(words) - n + 1)
        ]

    return hashed_counts(map(ngrams, texts))


def character_counts(texts: Sequence[str], longest: int) -> csr_array:
    """N-grams inside words. Each distinct word is cut up once, however often it occurs."""
    numbers = {"": 0}
    words_of_text = [
        [numbers.setdefault(word, len(numbers)) for word in text.lower().split()] for text in texts
    ]
    starts = np.cumsum([0, *map(len, words_of_text)], dtype=np.int32)
    words = np.array([word for row in words_of_text for word in row], dtype=np.int32)
    occurrences = csr_array(
        (np.ones(len(words), np.float32), words, starts), (len(texts), len(numbers))
    )
    pieces = hashed_counts(_pieces(f" {word} ", longest) for word in numbers)
    # A sparse product takes memory for each column, so it runs on the buckets in use alone.
    buckets, columns = np.unique(pieces.indices, return_inverse=True)
    compact = (pieces.data, columns.astype(np.int32), pieces.indptr)
    counts = occurrences @ csr_array(compact, (len(numbers), len(buckets)))
    counts.sort_indices()
    return csr_array((counts.data, buckets[counts.indices], counts.indptr), (len(texts), _BUCKETS))


def _pieces(word: str, longest: int) -> list[str]:
    return [
        word[start : start + n]
        for n in range(_SHORTEST_CHARACTER_NGRAM, longest + 1)
        for start in range(len(word) - n + 1)
    ]
