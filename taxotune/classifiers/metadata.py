"""Metadata cells as tokens: names, prefixes of codes, parts of dates, ranks of numbers."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

_DATE = re.compile(r"(\d{4})[-/.](\d{1,2})[-/.]\d{1,2}\b|\d{1,2}[-/.](\d{1,2})[-/.](\d{4})\b")
_CODE = re.compile(r"(?=.*\d)[\w.\-/]+")
_SHORTEST_DIGIT_CODE = 5
_RANK_STEPS = 32
# A few odd cells ("n/a", "unknown") do not change what a column is.
_USUAL = 0.9

Column = dict[str, Any]
"""`kind`, and for numbers the `edges` between ranks."""


def describe_columns(metadata: Sequence[tuple[str, ...]]) -> list[Column]:
    return [
        _describe([c.strip() for c in cells if c.strip()]) for cells in zip(*metadata, strict=True)
    ]


def metadata_tokens(cells: tuple[str, ...], columns: Sequence[Column]) -> list[list[str]]:
    """The tokens of each cell."""
    return [
        [f"{index}:{token}" for token in _tokens(cell.strip().casefold(), column)]
        for index, (cell, column) in enumerate(zip(cells, columns, strict=True))
    ]


def names_in(cell: str) -> list[str]:
    names = [part.strip(" []'\"") for part in re.split(r"[,;|]", cell)]
    return [name for name in names if name]


def _describe(cells: list[str]) -> Column:
    def usually(matching: Sequence[object]) -> bool:
        return len(matching) > _USUAL * len(cells)

    if usually([cell for cell in cells if _DATE.match(cell)]):
        return {"kind": "date"}
    width = max(_SHORTEST_DIGIT_CODE, int(np.median([len(cell) for cell in cells] or [0])))
    fixed_width_digits = usually([cell for cell in cells if cell.isdigit() and len(cell) == width])
    numbers = [number for number in map(_number, cells) if math.isfinite(number)]
    if usually(numbers) and not fixed_width_digits:
        edges = np.quantile(numbers, np.arange(1, _RANK_STEPS) / _RANK_STEPS)
        return {"kind": "number", "edges": edges.tolist()}
    return {"kind": "code" if usually([c for c in cells if _CODE.fullmatch(c)]) else "names"}


def _number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return math.nan


def _tokens(cell: str, column: Column) -> list[str]:
    date = _DATE.match(cell) if column["kind"] == "date" else None
    if date:
        year = int(date[1] or date[4])
        month = int(date[2] or date[3])
        return [f"{year // 5}x5", f"{year}", f"{year}-{month}", f"month {month}"]
    number = _number(cell) if column["kind"] == "number" else math.nan
    if math.isfinite(number):
        rank = int(np.searchsorted(column["edges"], number))
        # Coarse and fine ranks together let near values share most of their tokens.
        return [f"{rank // width}x{width}" for width in (1, 2, 4, 8, 16)]
    if column["kind"] == "code":
        code = re.sub(r"[\W_]", "", cell)
        return [code[:length] for length in range(1, len(code) + 1)]
    return names_in(cell)
