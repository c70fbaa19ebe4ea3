"""What every format is read into: named columns of text cells."""

import json
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, time

from taxotune.datasets.spelling import match_key, tidy
from taxotune.errors import InputError

NumberedCells = tuple[int, list[str]]
"""The line or row at which a record starts, and its cells."""

SPLIT = re.compile(r"(.*[ _-])?(train|test|dev|val|valid|validation|eval)(ing)?.?(set)?", re.I)


@dataclass
class Table:
    name: str
    columns: list[str]
    records: list[NumberedCells]
    read_as: dict[str, str]
    unit: str = "line"
    notes: list[str] = field(default_factory=list)
    class_names: dict[str, list[str]] = field(default_factory=dict)
    """By column, the names that its numbers stand for."""
    places: list[str] = field(default_factory=list)
    """Each record's place, where a number cannot say it. Records are then numbered from 1."""
    text: tuple[str, ...] = ("text",)
    label: str = "label"
    """With `text`, the columns to read where the options name none."""
    settled: set[str] = field(default_factory=set)
    """Of "text" and "label", those that the format leaves no doubt about."""
    parents: tuple[str, ...] = ()
    """Columns of objects whose fields go by their own names."""
    left_out: dict[int, str] = field(default_factory=dict)
    """By index, the records that are not to be learnt from, and why."""
    advice: str = ""
    """For the message about a missing column."""
    flagged: dict[tuple[str, str], tuple[int, str]] = field(default_factory=dict)
    """By finding and advice, the count and the first place, which add up over a file's pieces."""

    def flag(self, finding: str, number: int, advice: str) -> None:
        count, first = self.flagged.get((finding, advice), (0, self.place_within(number)))
        self.flagged[finding, advice] = count + 1, first

    def all_notes(self) -> list[str]:
        return self.notes + [
            f"Found {finding} in {counted(count, 'row')}, first in {first}; {advice}."
            for (finding, advice), (count, first) in self.flagged.items()
        ]

    def _matches(self, name: str) -> list[int]:
        for key in (tidy, match_key):
            if matches := [i for i, column in enumerate(self.columns) if key(column) == key(name)]:
                return matches
        return []

    def has(self, name: str) -> bool:
        return bool(self._matches(name))

    def position(self, name: str) -> int:
        """-1 for a column that is missing."""
        matches = self._matches(name)
        if len(matches) > 1:
            raise InputError(
                f"{self.name} has {len(matches)} columns {name!r}. Rename all but one."
            )
        return matches[0] if matches else -1

    def is_header(self, cells: list[str]) -> bool:
        """Files that are joined end to end bring their headers along."""
        pairs = zip(cells, self.columns, strict=True)
        return all(len(a) == len(b) and a.casefold() == b.casefold() for a, b in pairs)

    def cells_of(self, name: str) -> list[str]:
        """Empty cells for a column that is missing."""
        matches = self._matches(name)
        return [cells[matches[0]] if matches else "" for _, cells in self.records]

    def put_column(self, name: str, values: Sequence[str]) -> int:
        if name not in self.columns:
            self.columns = [*self.columns, name]
        position = self.columns.index(name)
        for (_, cells), value in zip(self.records, values, strict=True):
            cells[position : position + 1] = [value]
        return position

    @contextmanager
    def at(self, number: int) -> Iterator[None]:
        """Put a record's place before the message of an `InputError`."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.place(number)}: {error}") from None
        except RecursionError:
            raise too_deep(self.place(number)) from None

    def place(self, number: int) -> str:
        return f"{self.name}, {self.place_within(number)}"

    def place_within(self, number: int) -> str:
        return self.places[number - 1] if self.places else f"{self.unit} {number}"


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
        pairs = (f"{_as_json(str(key))}: {_as_json(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple | set | frozenset):
        return "[" + ", ".join(map(_as_json, value)) + "]"
    return str(value)


def _as_json(value: object) -> str:
    if isinstance(value, bool | None):
        return json.dumps(value)
    text = as_text(value)
    is_number = isinstance(value, Numeral) or type(value) in (int, float)
    is_nested = not isinstance(value, str) and text.startswith(("[", "{"))
    return text if text and (is_number or is_nested) else json.dumps(text, ensure_ascii=False)


def brief(text: str, width: int = 60) -> str:
    return repr(text if len(text) <= width else text[: width - 1] + "…")


def first_few(items: Sequence[str], most: int, separator: str = ", ") -> str:
    shown = list(items[:most])
    if len(items) > most:
        shown.append("...")
    return separator.join(shown)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def rounded(number: float) -> str:
    """To three digits. The format "g" alone would write 1,500 as 1.5e+03."""
    return f"{float(f'{number:.3g}'):,g}"


def position_names(width: int) -> list[str]:
    return [str(position) for position in range(1, width + 1)]


def names_splits(names: Collection[str]) -> bool:
    return sum(bool(SPLIT.fullmatch(name)) for name in names) >= max(2, len(names) - 1)


def empty_file(name: str) -> InputError:
    return InputError(f"{name} is empty. Give a file with a text in each row.")


def too_deep(place: str) -> InputError:
    return InputError(f"{place} nests lists or objects too deeply. Flatten it.")
