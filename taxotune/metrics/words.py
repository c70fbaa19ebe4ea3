"""Words with their character offsets, and choosing some of them by weight."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import regex
from numpy.typing import NDArray
from scipy.sparse import csr_array

from taxotune.datasets.rows import Span

Marks = NDArray[np.bool_]

# Scripts without spaces count each character as a word, as BERT's tokenizer does.
_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}"
_LETTERS = rf"[[\p{{L}}\p{{N}}\p{{M}}_\u00ad\u200c]--[{_UNSPACED}]]+"
_PICTURE = r"\p{Extended_Pictographic}\p{Regional_Indicator}"
_WORD = regex.compile(
    rf"(?=[{_UNSPACED}{_PICTURE}])\X|{_LETTERS}(?:['’`]{_LETTERS})*"
    rf"|[^\s\p{{L}}\p{{N}}_{_UNSPACED}{_PICTURE}]+",
    regex.V1,
)
_NOT_PUNCTUATION = regex.compile(rf"[\p{{L}}\p{{N}}{_PICTURE}]")


def find_words(text: str) -> list[Span]:
    """Words, emoji and runs of punctuation. Only white space lies between them."""
    return [match.span() for match in _WORD.finditer(text)]


def is_punctuation(word: str) -> bool:
    return _NOT_PUNCTUATION.search(word) is None


def overlaps(spans: Sequence[Span], others: Sequence[Span]) -> Marks:
    """`spans` x `others`: whether the two share a character."""
    first, second = (np.array(s, dtype=int).reshape(-1, 2) for s in (spans, others))
    return np.maximum.outer(first[:, 0], second[:, 0]) < np.minimum.outer(first[:, 1], second[:, 1])


def pieces_of(words: Sequence[Span], tokens: Sequence[Span]) -> csr_array:
    """`overlaps` for a text of any length. The words are in order, and apart."""
    word_spans, token_spans = (np.array(s, dtype=int).reshape(-1, 2) for s in (words, tokens))
    starts, ends = token_spans.T
    first = np.searchsorted(word_spans[:, 1], starts, side="right")
    counts = (np.searchsorted(word_spans[:, 0], ends) - first) * (starts < ends)
    columns = np.arange(len(tokens)).repeat(counts)
    rows = (first - (np.cumsum(counts) - counts)).repeat(counts) + np.arange(len(columns))
    return csr_array((np.ones(len(rows)), (rows, columns)), (len(words), len(tokens)))


def within_percentile(weights: NDArray, n: float) -> Marks:
    """Luo et al.'s Eq. 6: the weights whose gap to the largest is within its n-th percentile."""
    if not len(weights):
        return np.zeros(0, dtype=bool)
    gaps = weights.max() - weights
    return gaps <= np.percentile(gaps, n)


def above_cut(weights: NDArray, cut: float) -> Marks:
    """The weights that reach this share of the largest. Their number ignores the text's length."""
    return weights >= cut * weights.max(initial=0)


def heaviest(weights: NDArray, m: int, eligible: Marks) -> Marks:
    """The top m of the eligible. Of equal weights the earlier goes first."""
    ranked = [index for index in np.argsort(-weights, kind="stable") if eligible[index]]
    return np.isin(np.arange(len(weights)), ranked[:m])


def attention_received(maps: NDArray) -> NDArray:
    """Eq. 3: from layers x heads x queries x keys, without padding, to a sum for each key."""
    return maps.sum(axis=(0, 1, 2))


def terms(text: str, words: Sequence[Span], marks: Marks) -> list[Span]:
    """Runs of marked words on one line. Punctuation alone is no term."""
    run_of_word = []
    run = 0
    for index, (start, _) in enumerate(words):
        starts_a_line = index > 0 and "\n" in text[words[index - 1][1] : start]
        if starts_a_line or not marks[index]:
            run += 1
        run_of_word.append(run)
    runs = (
        list(run) for _, run in groupby(np.flatnonzero(marks).tolist(), key=run_of_word.__getitem__)
    )
    spans = [(words[run[0]][0], words[run[-1]][1]) for run in runs]
    return [(start, end) for start, end in spans if not is_punctuation(text[start:end])]


def keep_only(text: str, words: Sequence[Span], marks: Marks) -> str:
    """The marked words. Those that were neighbours keep what stood between them."""
    pieces = []
    for index in np.flatnonzero(marks).tolist():
        start, end = words[index]
        pieces.append(
            text[words[index - 1][1] : end] if index and marks[index - 1] else f" {text[start:end]}"
        )
    return "".join(pieces).strip()


def agreement(
    text: str, marked: Sequence[Span], by_people: Sequence[Span]
) -> tuple[float, float, float]:
    """Precision, recall and F1 over the words between white space."""
    words = [match.span() for match in regex.finditer(r"\S+", text)]
    ours, theirs = (overlaps(words, spans).any(axis=1) for spans in (marked, by_people))
    hits = float((ours & theirs).sum())
    return (
        hits / max(1, ours.sum()),
        hits / max(1, theirs.sum()),
        2 * hits / max(1, ours.sum() + theirs.sum()),
    )
