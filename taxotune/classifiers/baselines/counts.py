"""N-gram counts by hash. They need no vocabulary, so one count serves every fold and trial."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain

import mmh3
import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from tokenizers import Tokenizer, models, normalizers, pre_tokenizers, trainers

_BUCKETS = 2**30
_TOKEN_PATTERNS = {"words": re.compile(r"\w\w+"), "all": re.compile(r"^(?=)|\w+|[^\w\s]")}
_SHORTEST_CHARACTER_NGRAM = 2
_MOST_PIECES = 25_000


def hashed_counts(token_lists: Iterable[Sequence[str]]) -> csr_array:
    """In the buckets of scikit-learn's `FeatureHasher`, which stored models rely on."""
    starts = [0]

    def noting_ends() -> Iterator[Sequence[str]]:
        for tokens in token_lists:
            starts.append(starts[-1] + len(tokens))
            yield tokens

    hashes = np.fromiter(map(mmh3.hash, chain.from_iterable(noting_ends())), np.int32)
    parts = (np.ones(len(hashes), np.float32), np.abs(hashes) % _BUCKETS, np.array(starts, "i4"))
    counts = csr_array(parts, (len(starts) - 1, _BUCKETS))
    counts.sum_duplicates()
    return counts


def word_counts(
    texts: Sequence[str],
    tokens: str,
    longest: int,
    pieces: str = "",
    stop_words: Sequence[str] = (),
) -> csr_array:
    split = _splitter(tokens, pieces)
    dropped = frozenset(stop_words)

    def ngrams(text: str) -> list[str]:
        words = split(text.lower())
        words = [word for word in words if word not in dropped] if dropped else words
        if longest == 1:
            return words
        runs = (zip(*(words[i:] for i in range(n)), strict=False) for n in range(2, longest + 1))
        return [*words, *map(" ".join, chain.from_iterable(runs))]

    return hashed_counts(map(ngrams, texts))


def learn_words(texts: Sequence[str], tokens: str, stop_words: int) -> tuple[str, list[str]]:
    """The `pieces` and `stop_words` of `word_counts`, which depend on the training texts."""
    pieces = ""
    if tokens == "pieces":
        byte_pairs = Tokenizer(models.BPE())
        byte_pairs.normalizer = normalizers.Lowercase()
        byte_pairs.pre_tokenizer = pre_tokenizers.Sequence(
            [pre_tokenizers.BertPreTokenizer(), pre_tokenizers.Metaspace()]
        )
        trainer = trainers.BpeTrainer(vocab_size=_MOST_PIECES, min_frequency=2, show_progress=False)
        byte_pairs.train_from_iterator(texts, trainer)
        pieces = byte_pairs.to_str()
    if not stop_words:
        return pieces, []
    split = _splitter(tokens, pieces)
    in_texts = Counter(word for text in texts for word in dict.fromkeys(split(text.lower())))
    return pieces, [word for word, _ in in_texts.most_common(stop_words)]


def _splitter(tokens: str, pieces: str) -> Callable[[str], list[str]]:
    """The tokens "words" are scikit-learn's; "all" adds letters, signs and the text's start."""
    if tokens != "pieces":
        return _TOKEN_PATTERNS[tokens].findall
    byte_pairs = Tokenizer.from_str(pieces)
    return lambda text: byte_pairs.encode(text).tokens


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
    buckets, compact = used_columns(pieces)
    counts = occurrences @ compact
    counts.sort_indices()
    return csr_array((counts.data, buckets[counts.indices], counts.indptr), (len(texts), _BUCKETS))


def used_columns(rows: csr_array) -> tuple[NDArray, csr_array]:
    """The columns that hold a value, and `rows` without the others."""
    columns, places = np.unique(rows.indices, return_inverse=True)
    parts = (rows.data, places.astype(np.int32), rows.indptr)
    return columns, csr_array(parts, (rows.shape[0], len(columns)))


def _pieces(word: str, longest: int) -> list[str]:
    return [
        word[start : start + n]
        for n in range(_SHORTEST_CHARACTER_NGRAM, longest + 1)
        for start in range(len(word) - n + 1)
    ]
