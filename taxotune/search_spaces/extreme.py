"""The space and cost of the `shortlist` family."""

import math

import numpy as np

from taxotune.search_spaces.ranges import Choice, Interval, Params, Range, searched_if, whole
from taxotune.search_spaces.space import COMMON_DEFAULTS, Cost, Profile, Space, common_ranges

TITLE_CHARACTERS = 200
FEATURES_OF_A_TEXT = 100

# While the reranker learns from a block of rows, the indexes lack it, and should lack little.
_LARGEST_BLOCK_SHARE = 0.15
# Parts of words take about 100 bytes of memory for each character of a title.
_MOST_TITLE_CHARACTERS = 10_000_000
_LONG_TEXT = 300

_DEFAULTS: Params = COMMON_DEFAULTS | {
    "word_ngrams": 2,
    "char_ngrams": 5,
    "min_df": 2,
    "title_weight": 3,
    "title_words": True,
    "neighbours": 60,
    "sharpness": 2.0,
    "candidates": 100,
    "rerank_rows": 12_000,
}

UNTUNED: Params = _DEFAULTS | {
    "word_ngrams": 1,
    "char_ngrams": 0,
    "min_df": 1,
    "title_weight": 1,
    "title_words": False,
    "rerank_rows": 0,
    "metadata_weight": 0.0,
    "decoding": "global",
}
"""A wide task's baseline: the candidates that words give, in the order in which they come."""


def shortlist_space(profile: Profile) -> Space:
    long_texts = bool(profile.characters.mean() > _LONG_TEXT)
    few_titles = _title_characters(profile) <= _MOST_TITLE_CHARACTERS
    # Most word pairs occur once. In much text they would triple the size of the model.
    much_text = long_texts or not few_titles
    rerank_rows = whole(3000, 40_000, log=True, least=0)
    ranges: dict[str, Range] = {
        "word_ngrams": Choice((2,), whole(1, 3)),
        "char_ngrams": Choice((5, 0) if few_titles else (0,), (0, 3, 4, 5, 6)),
        "min_df": Choice((2,) if much_text else (2, 1), whole(1, 5)),
        "title_weight": searched_if(long_texts, whole(1, 8), 3),
        "title_words": Choice((True,), (False,)),
        "neighbours": whole(15, 200, log=True),
        "sharpness": Interval(0.5, 5),
        "candidates": Choice((100,), whole(10, 1000)),
        "rerank_rows": searched_if(profile.rows > 12_000, rerank_rows, 12_000),
    }
    return Space(
        common_ranges(profile) | ranges,
        _DEFAULTS,
        [{"min_df": 1}, {"rerank_rows": 30_000}],
        [{"rerank_rows": 6000}, {"char_ngrams": 0}, {"rerank_rows": 3000}],
    )


def reranking_blocks(params: Params, rows: int) -> tuple[int, int]:
    """How many blocks of rows the reranker learns from, and the size of each."""
    wanted = min(params["rerank_rows"], rows) if rows > 1 else 0
    blocks = math.ceil(wanted / max(1, _LARGEST_BLOCK_SHARE * rows))
    return blocks, wanted // max(blocks, 1)


def shortlist_cost(params: Params, profile: Profile) -> Cost:
    rows = profile.rows
    title = _title_characters(profile) / profile.rows
    words = params["word_ngrams"] * float(profile.characters.mean()) / 7
    pieces = max(0, params["char_ngrams"] - 1) * 0.7 * title
    title_words = title / 7 if params["title_words"] else 0
    by_view = [words, title_words, pieces]
    kept = sum(min(features, FEATURES_OF_A_TEXT) for features in by_view)
    kinds = 1.5 if profile.hierarchical else 1
    # For one text.
    reading = words * 1.2e-6 + pieces * 3e-7 + 1e-5
    search = kinds * (3e-4 + 2e-6 * kept)
    indexing = kinds * kept * 5e-7
    blocks, size = reranking_blocks(params, rows)
    training = rows * (reading + (blocks + 1) * indexing) + blocks * size * (search + 2e-4)
    validating = min(rows / 4, 5000) * (reading + search)
    return Cost(training + validating + profile.labels * 1e-4, scoring=reading + search)


def _title_characters(profile: Profile) -> float:
    return float(np.minimum(profile.characters, TITLE_CHARACTERS).mean()) * profile.rows
