"""The largest input that is read. Each limit lies well above real use."""

from taxotune.errors import InputError

MAX_TEXT_CHARACTERS = 1_000_000
MAX_TAXONOMY_DEPTH = 20
MAX_TAXONOMY_NODES = 500_000
MAX_UNPACKED_BYTES = 1_000_000_000
MAX_ROWS = 5_000_000
MAX_CELLS = 100_000_000

MAX_DENSE_CELLS = 500_000_000
"""Rows times labels, for a family that scores every label of every text."""


def is_wide(rows: int, labels: int) -> bool:
    """Whether each text should keep scores for its best labels alone."""
    cells = rows * labels
    return labels > 2000 or (labels > 500 and cells > 50_000_000) or cells > MAX_DENSE_CELLS


def check_text_length(characters: int, place: str) -> None:
    what = "the text has more characters"
    _check(characters, MAX_TEXT_CHARACTERS, place, what, "Shorten or split it.")


def check_taxonomy_depth(levels: int, place: str) -> None:
    what = "a label has more levels"
    _check(levels, MAX_TAXONOMY_DEPTH, place, what, "Merge levels, or check --path-separator.")


def check_taxonomy_size(nodes: int, place: str) -> None:
    fix = "Merge labels, or check that --label names the right column."
    _check(nodes, MAX_TAXONOMY_NODES, place, "there are more labels", fix)


def check_unpacked_size(size: int, place: str) -> None:
    what = "unpacked, it has more bytes"
    _check(size, MAX_UNPACKED_BYTES, place, what, "Split it or take a sample.")


def check_table_size(rows: int, columns: int, place: str) -> None:
    _check(rows, MAX_ROWS, place, "it has more rows", "Split it or take a sample.")
    _check(rows * columns, MAX_CELLS, place, "it has more cells", "Remove the unused columns.")


def _check(amount: int, limit: int, place: str, what: str, fix: str) -> None:
    if amount > limit:
        raise InputError(f"{place}: {what} than the limit of {limit:,}. {fix}")
