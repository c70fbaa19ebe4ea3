"""Which columns could hold texts, and which labels. It says what is plausible, and picks none."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from taxotune.datasets.formats.table import as_text, names_splits
from taxotune.datasets.label_cells import from_label_cell
from taxotune.datasets.nested import as_prose, objects_in, parse_nested
from taxotune.datasets.options import DataOptions
from taxotune.datasets.spelling import count_words
from taxotune.errors import InputError

Sample = Mapping[str, Sequence[str]]
"""Cells by column."""

_SAMPLE_ROWS = 2_000
_DEEPEST_FIELD = 3
_WORDS_OF_PROSE = 2.5
LABEL_WORDS = re.compile("label|class|categor|genre|topic|tag|sentiment|intent|target|subjects")
_BOOKKEEPING = re.compile(
    r"(.*[\W_])?(id|idx|uuid|guid|index|key|hash|url|date|time|timestamp|at|annotator|user|"
    r"username|split|fold|status|role|version)s?|unnamed.*",
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}")


def spread(items: Sequence[Any], most: int = _SAMPLE_ROWS) -> Sequence[Any]:
    """A sample from all over, since many files are sorted by label."""
    return items[:: 1 + len(items) // most]


def with_fields(name: str, cells: Sequence[str], depth: int = _DEEPEST_FIELD) -> Sample:
    """The column and, under dotted names, the fields of the objects in it."""
    objects = [_only_object(parse_nested(cell)) for cell in cells] if depth else []
    columns = {name: cells}
    for key in dict.fromkeys(key for one in objects[:20] for key in list(one)[:30]):
        inner = [as_text(one.get(key)) for one in objects]
        columns |= with_fields(f"{name}.{key}", inner, depth - 1)
    return columns


def _only_object(value: Any) -> dict[str, Any]:
    listed = [value] if isinstance(value, dict) else objects_in(value)
    return listed[0] if len(listed) == 1 else {}


def text_columns(columns: Sample) -> list[str]:
    """The one with the most words, and any other that holds prose too."""
    sizes = {}
    for name in (name for name in columns if not is_bookkeeping(name)):
        cells = [as_prose(cell) for cell in spread(columns[name]) if cell.strip()]
        plain = (cell for cell in set(cells) if parse_nested(cell) is None)
        prose = (cell for cell in plain if re.search(r"[^\W\d_]", cell))
        words = sum(count_words(cell) for cell in prose if not re.fullmatch(r"\w+://\S+", cell))
        if words:
            is_varied = len(set(cells)) > len(spread(columns[name])) / 4
            sizes[name] = words, is_varied and words >= _WORDS_OF_PROSE * len(cells)
    ranked = sorted(sizes, key=sizes.__getitem__, reverse=True)
    return ranked[:1] + [name for name in ranked[1:] if sizes[name][1]]


def label_columns(columns: Sample) -> list[str]:
    """Those that could hold the labels, the fewest classes first."""
    sizes = {}
    for name, cells in columns.items():
        labels = [] if is_bookkeeping(name) else list(_labels_in(spread(cells)))
        distinct = set(labels)
        is_named = LABEL_WORDS.search(name.casefold())
        if not labels or names_splits(distinct) or _DATE.match(labels[0]):
            continue
        repeats = 1 < len(distinct) <= len(labels) * (0.9 if is_named else 0.7)
        # In a few rows, even true labels may not repeat yet.
        if repeats or (is_named and len(cells) < 10):
            sizes[name] = len(distinct)
    return sorted(sizes, key=sizes.__getitem__)


def _labels_in(cells: Sequence[str]) -> Iterator[str]:
    """Nothing at all if a cell cannot be read as labels."""
    try:
        parsed = {cell: from_label_cell(cell, DataOptions()) or [] for cell in set(cells)}
    except InputError:
        return
    for name in (path[-1] for cell in cells for path in parsed[cell]):
        parts = re.split(r"[,;#]|(?<=>) ", name)
        yield from map(str.strip, parts if max(map(count_words, parts)) < 5 else [name])


def is_bookkeeping(name: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.strip()).casefold()
    return bool(_BOOKKEEPING.fullmatch(spaced)) and not LABEL_WORDS.search(spaced)
