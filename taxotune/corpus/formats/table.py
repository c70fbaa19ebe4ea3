"""What every format is read into: named columns of text cells."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, time
from statistics import median_high

from taxotune.corpus.limits import check_table_size
from taxotune.corpus.options import DataOptions
from taxotune.corpus.spelling import match_key
from taxotune.errors import InputError

Record = tuple[int, list[str]]
"""The line or row at which a record starts, and its cells."""

HEADER_SEARCH_ROWS = 30


@dataclass
class Table:
    name: str
    columns: list[str]
    records: list[Record]
    read_as: dict[str, str]
    unit: str = "line"
    notes: list[str] = field(default_factory=list)
    class_names: dict[str, list[str]] = field(default_factory=dict)
    """By column, the names that its numbers stand for."""

    def place(self, number: int) -> str:
        return f"{self.name}, {self.place_within(number)}"

    def place_within(self, number: int) -> str:
        return f"{self.unit} {number}"


class Numeral(str):
    """A JSON number as it was typed."""


def as_text(value: object) -> str:
    """A missing value is empty, and a list or mapping is JSON."""
    if isinstance(value, str):
        return str(value)
    if value is None or (isinstance(value, float) and value != value):
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    if hasattr(value, "tolist"):
        return as_text(value.tolist())
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_as_json(k)}: {_as_json(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple | set | frozenset):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    return str(value)


def _as_json(value: object) -> str:
    text = as_text(value)
    is_number = isinstance(value, Numeral) or type(value) in (int, float)
    is_nested = not isinstance(value, str) and text.startswith(("[", "{"))
    return text if text and (is_number or is_nested) else json.dumps(text, ensure_ascii=False)


def brief(text: str, width: int = 60) -> str:
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def position_names(width: int) -> list[str]:
    return [str(position) for position in range(1, width + 1)]


def named_columns(cells: Sequence[str], options: DataOptions) -> int:
    """How many of the columns that the options ask for are named among the cells."""
    wanted = {*(options.text or ["text"]), *options.levels, options.label or "label"}
    return len(set(map(match_key, wanted)) & set(map(match_key, cells)))


def table_from_grid(table: Table, options: DataOptions) -> Table:
    """Name the columns of raw records, and give every record one cell for each."""
    records = table.records
    while records and not records[-1][1]:
        records.pop()
    first = next((i for i, (_, cells) in enumerate(records) if "".join(cells).strip()), None)
    if first is None:
        raise empty_file(table.name)
    if options.no_header:
        widths = Counter(len(cells) for _, cells in records if cells)
        table.columns = position_names(widths.most_common(1)[0][0])
        if "text" in map(match_key, records[first][1]):
            table.notes.append("The first row looks like a header, but --no-header makes it data.")
    else:
        header = first + _find_header(records[first : first + HEADER_SEARCH_ROWS], options)
        number, table.columns = records[header]
        if header > first:
            title = brief(" ".join(records[first][1]).strip())
            table.notes.append(f"The header is {table.unit} {number}; left out the title {title}.")
        table.records = records[header + 1 :]
    return fit_to_columns(table, options)


def fit_to_columns(table: Table, options: DataOptions) -> Table:
    records, width = table.records, len(table.columns)
    check_table_size(len(records), width, table.name)
    # Only where there is one column is a blank line a record.
    table.records = [record for record in records if width == 1 or _is_record(record[1])]
    # A header with none of the wanted names gets the more useful message about missing columns.
    _fit_to_width(table, strict=options.no_header or named_columns(table.columns, options) > 0)
    return table


def empty_file(name: str) -> InputError:
    return InputError(f"{name} is empty. Give a file with a text in each row.")


def _is_record(cells: list[str]) -> bool:
    return len(cells) > 1 or bool("".join(cells).strip())


def _find_header(top: Sequence[Record], options: DataOptions) -> int:
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in top]
    matches = [named_columns(cells, options) for _, cells in top]
    best = matches.index(max(matches))
    # One match under a row as wide as itself is more likely a value, such as the label "text".
    is_widest_so_far = max(filled[:best], default=0) < max(filled[best], 2)
    if matches[best] > 1 or (matches[best] and is_widest_so_far):
        return best
    usual = median_high(count for count in filled if count)
    return next(index for index, count in enumerate(filled) if count >= min(usual, 2))


def _fit_to_width(table: Table, *, strict: bool) -> None:
    width = len(table.columns)
    unnamed = [position for position, name in enumerate(table.columns) if not name.strip()]
    short, stray = [], []
    for number, cells in table.records:
        if strict and len(cells) > width and "".join(cells[width:]).strip():
            raise InputError(
                f"{table.place(number)}: {len(cells)} cells for {counted(width, 'column')}. Put "
                "quotes around a text that holds the delimiter, or set --delimiter or --quote."
            )
        if 0 < len(cells) < width - len(unnamed):
            short.append(number)
        cells[width:] = [""] * (width - len(cells))
        # An unnamed first column is the index that pandas and R write.
        if unnamed and any(cells[position].strip() for position in unnamed if position):
            stray.append(number)
    for numbers, fault in (short, "too few cells"), (stray, "a cell under no column name"):
        if numbers:
            table.notes.append(
                f"Found {fault} in {counted(len(numbers), 'row')}, first in {table.unit} "
                f"{numbers[0]}; check that no cells have shifted."
            )
