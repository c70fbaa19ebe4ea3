"""What every format is read into: named columns of text cells."""

import json
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime, time

from taxotune.corpus.limits import check_table_size
from taxotune.corpus.options import DataOptions
from taxotune.errors import InputError

Record = tuple[int, list[str]]
"""The line or row at which a record starts, and its cells."""

_HEADER_SEARCH_ROWS = 30


@dataclass
class Table:
    name: str
    columns: list[str]
    records: list[Record]
    read_as: dict[str, str]
    unit: str = "line"
    notes: list[str] = field(default_factory=list)

    def place(self, number: int) -> str:
        return f"{self.name}, {self.unit} {number}"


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
    bare = isinstance(value, Numeral | int | float | list | tuple | dict) or hasattr(value, "ndim")
    if text and bare and not isinstance(value, bool) and type(value).__name__ != "str_":
        return text
    return json.dumps(text, ensure_ascii=False)


def tidy(name: str) -> str:
    return unicodedata.normalize("NFC", name.strip())


def column_key(name: str) -> str:
    return " ".join(tidy(name).casefold().split())


def brief(text: str, width: int = 60) -> str:
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def position_names(width: int) -> list[str]:
    return [str(position) for position in range(1, width + 1)]


def named_columns(cells: Sequence[str], options: DataOptions) -> int:
    """How many of the columns that the options ask for are named among the cells."""
    wanted = {*(options.text or ["text"]), *options.levels, options.label or "label"}
    return len(set(map(column_key, wanted)) & set(map(column_key, cells)))


def find_header(records: Sequence[Record], options: DataOptions) -> int:
    """The index of the record that names the columns. Any above it are a title."""
    top = [cells for _, cells in records[:_HEADER_SEARCH_ROWS]]
    filled = [sum(bool(cell.strip()) for cell in cells) for cells in top]
    matches = [named_columns(cells, options) for cells in top]
    best = matches.index(max(matches))
    # One match under a row as wide as itself is more likely a value, such as the label "text".
    if matches[best] > 1 or (
        matches[best] and max(filled[:best], default=0) < max(filled[best], 2)
    ):
        return best
    return next(index for index, count in enumerate(filled) if count >= min(max(filled), 2))


def table_from_grid(table: Table, options: DataOptions) -> Table:
    """Name the columns of raw records, and give every record one cell for each."""
    records, notes = table.records, table.notes
    while records and not records[-1][1]:
        records.pop()
    if not records:
        raise InputError(f"{table.name} is empty. Give a file with a text in each row.")
    if options.no_header:
        widths = Counter(len(cells) for _, cells in records if cells)
        table.columns = position_names(widths.most_common(1)[0][0])
    else:
        first = next((i for i, (_, cells) in enumerate(records) if "".join(cells).strip()), 0)
        start = first + find_header(records[first : first + _HEADER_SEARCH_ROWS], options)
        number, table.columns = records[start]
        if start > first:
            title = brief(" ".join(records[first][1]).strip())
            notes.append(f"The header is {table.unit} {number}; left out the title {title}.")
        records = records[start + 1 :]
    width = len(table.columns)
    check_table_size(len(records), width, table.name)
    table.records = [record for record in records if record[1] or width == 1]
    short = []
    for number, cells in table.records:
        if len(cells) > width and "".join(cells[width:]).strip():
            raise InputError(
                f"{table.place(number)}: {len(cells)} cells for {counted(width, 'column')}. Put "
                "quotes around a text that holds the delimiter, or set --delimiter or --quote."
            )
        if 0 < len(cells) < width:
            short.append(number)
        cells[width:] = [""] * (width - len(cells))
    if short:
        notes.append(
            f"Filled up {counted(len(short), 'short row')} with empty cells "
            f"(first: {table.unit} {short[0]})."
        )
    return table
