"""Guesses which columns hold texts and labels, and the flags that would read a table.

A guess that would give no sensible task is not made.
"""

import os
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from taxotune.datasets.formats.table import Table, as_text, names_splits, position_names
from taxotune.datasets.joined_labels import find_joined
from taxotune.datasets.label_cells import from_label_cell, is_mark
from taxotune.datasets.nested import objects_in, parse_nested
from taxotune.datasets.options import DataOptions
from taxotune.datasets.spelling import count_words, match_key
from taxotune.errors import InputError

Sample = Mapping[str, Sequence[str]]
"""Cells by column."""

_SAMPLE_ROWS = 2_000
_DEEPEST_FIELD = 3
_LABEL_WORDS = re.compile("label|class|categor|genre|topic|tag|sentiment|intent|target|subjects")
_BOOKKEEPING = re.compile(
    r"(.*[\W_])?(id|idx|uuid|guid|index|key|hash|url|date|time|timestamp|at|annotator|user|"
    r"username|split|fold|status|role|version)s?|unnamed.*",
)
_DATE = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[./]\d\d?[./]\d{4}")


def suggest_flags(table: Table, missing: dict[str, list[str]], found: dict[str, list[int]]) -> str:
    """Both mappings go by option: the names that are missing, and the positions found."""
    rows = [cells for _, cells in _spread(table.records)]
    values = [[cells[i].strip() for cells in rows] for i in range(len(table.columns))]
    flags = []
    names = table.columns
    # A header that comes again among its own column's values, or is a sentence, is a data row.
    is_data = any(
        name.strip() and (name.strip() in column or count_words(name) > 5 or "://" in name)
        for name, column in zip(names, values, strict=True)
    )
    if is_data and "text" in missing and table.read_as["format"] in ("csv", "excel"):
        values = [[name.strip(), *column] for name, column in zip(names, values, strict=True)]
        names = position_names(len(names))
        if names != table.columns:
            flags.append("--no-header")
    taken = set().union(*found.values())
    free: dict[str, Sequence[str]] = {}
    for position, name in enumerate(names):
        if name.strip() and position not in taken:
            free |= _with_fields(name, values[position], _DEEPEST_FIELD)
    for flag, absent in missing.items():
        flags += [f"--{flag}={names[i]}" for i in found[flag] if i >= 0 and flag != "levels"]
        for name in absent:
            near = _near(name, label_columns(free) if flag == "label" else list(free))
            if flag == "text":
                near = near or text_column(free)
                if not near:
                    return ""
            if near and flag not in ("levels", "one_hot") and not _slots(near, free):
                flags += _label_flag(near, free) if flag == "label" else [f"--{flag}={near}"]
                del free[near]
            elif flag in ("label", "levels", "one_hot"):
                flags += _label_flags(free)
                break
    return shlex.join(word for flag in flags for word in flag.split("=", 1))


def _spread(items: Sequence[Any]) -> Sequence[Any]:
    """A sample from all over, since many files are sorted by label."""
    return items[:: 1 + len(items) // _SAMPLE_ROWS]


def _near(name: str, columns: list[str]) -> str | None:
    by_key = {match_key(column): column for column in columns}
    return next((by_key[key] for key in get_close_matches(match_key(name), by_key, 1, 0.8)), None)


def _with_fields(name: str, cells: Sequence[str], depth: int) -> dict[str, Sequence[str]]:
    """The column and, under dotted names, the fields of the objects in it."""
    objects = [_only_object(parse_nested(cell)) for cell in cells] if depth else []
    columns = {name: cells}
    for key in dict.fromkeys(key for one in objects[:20] for key in list(one)[:30]):
        inner = [as_text(one.get(key)) for one in objects]
        columns |= _with_fields(f"{name}.{key}", inner, depth - 1)
    return columns


def _only_object(value: Any) -> dict[str, Any]:
    listed = [value] if isinstance(value, dict) else objects_in(value)
    return listed[0] if len(listed) == 1 else {}


def text_column(columns: Sample) -> str | None:
    def words(name: str) -> int:
        cells = {cell for cell in _spread(columns[name]) if parse_nested(cell) is None}
        prose = (cell for cell in cells if re.search(r"[^\W\d_]", cell))
        return sum(count_words(cell) for cell in prose if not re.fullmatch(r"\w+://\S+", cell))

    sizes = {name: words(name) for name in columns if not _is_bookkeeping(name)}
    return max(filter(sizes.get, sizes), key=sizes.__getitem__, default=None)


def label_columns(columns: Sample) -> list[str]:
    """Those that could hold the labels, the fewest classes first."""
    sizes = {}
    for name, cells in columns.items():
        labels = [] if _is_bookkeeping(name) else list(_labels_in(_spread(cells)))
        distinct = set(labels)
        is_named = _LABEL_WORDS.search(name.casefold())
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


def _is_bookkeeping(name: str) -> bool:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name.strip()).casefold()
    return bool(_BOOKKEEPING.fullmatch(spaced)) and not _LABEL_WORDS.search(spaced)


def _slots(name: str, columns: Sample) -> list[str]:
    """Columns such as label1 and label2, if they draw on the same names."""
    stem = name.rstrip("0123456789")
    alike = [other for other in columns if stem and other.rstrip("0123456789") == stem]
    later = {cell for other in alike[1:] for cell in columns[other] if cell}
    return alike if later and len(later & set(columns[alike[0]])) * 2 > len(later) else []


def _label_flags(columns: Sample) -> list[str]:
    ranked = label_columns(columns)
    named = [name for name in ranked if _LABEL_WORDS.search(name.casefold())]
    binary = [
        name
        for name, cells in columns.items()
        if any(cells) and all(map(is_mark, set(cells))) and not _is_bookkeeping(name)
        if name.rpartition(".")[0] not in columns
    ]
    if len(binary) > 1 and set(named) <= set(binary):
        prefix = os.path.commonprefix(binary)  # noqa: RUF071
        if binary == [name for name in columns if name.startswith(prefix)]:
            return [f"--one-hot={prefix}*"]
        return [f"--label={name}" for name in binary]
    if not ranked:
        return []
    # Names are of more use than their numbers.
    best = min(named or ranked, key=lambda name: name.casefold().endswith(("id", "ids")))
    if slots := _slots(best, columns):
        return [f"--label={name}" for name in slots]
    levels = _levels(ranked, columns)
    if len(levels) > 1 and set(named) <= set(levels):
        return [f"--levels={','.join(levels)}"]
    return _label_flag(best, columns)


def _label_flag(name: str, columns: Sample) -> list[str]:
    joined = find_joined(columns[name])
    flags = [f"--label={name}"]
    if joined:
        flags.append(f"--label-separator={joined.separator}")
    return flags


def _levels(ranked: list[str], columns: Sample) -> list[str]:
    sizes = {name: len(set(columns[name]) - {""}) for name in ranked}
    levels = ranked[:1]
    for name in ranked[1:]:
        pairs = {pair for pair in zip(columns[levels[-1]], columns[name], strict=True) if pair[1]}
        # A level below has nearly one parent for each name, and its names repeat.
        repeats = sizes[levels[-1]] < sizes[name] <= sum(map(bool, columns[name])) / 2
        if repeats and len(pairs) <= 1.2 * sizes[name] and all(above for above, _ in pairs):
            levels.append(name)
    return levels
