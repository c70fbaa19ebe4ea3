"""Hints for a table whose columns are not found. Each is tried on the table before it is given."""

import shlex
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from taxotune.datasets.column_guessing import spread, with_fields
from taxotune.datasets.columns import MissingColumns
from taxotune.datasets.formats.table import Table, brief, counted, position_names
from taxotune.datasets.options import DataOptions
from taxotune.datasets.readings import Reading, header_is_data, readings
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import display
from taxotune.errors import InputError, NoLabels

_MOST_READINGS = 8
_MOST_ROWS_TRIED = 50_000
_MOST_TRIED = 20
_NO_LABELS: Reading = {"label": None, "levels": (), "one_hot": None}

Read = Callable[[Table, DataOptions, bool], list[Row]]
"""Gives a table's rows under some options, with their labels or without."""


class _Outcome(NamedTuple):
    flags: str
    described: str
    names_labels: bool
    is_sound: bool = True


class UnnamedLabels(InputError):
    """The source has a column that could hold labels, which no option names."""


class OnlyUnnamedLabels(UnnamedLabels, NoLabels):
    """Its texts were found, so a command that needs no labels can go on."""


def with_hints(error: MissingColumns, options: DataOptions, read: Read) -> InputError:
    outcomes = list(islice(_outcomes(error, options, read), _MOST_READINGS))
    if len(outcomes) == 1 and outcomes[0].is_sound and not error.table.advice:
        hint = f"One reading fits, and gives {outcomes[0].described} Try: {outcomes[0].flags}"
    elif outcomes:
        lines = (f"\n  {one.flags}\n    gives {one.described}" for one in outcomes)
        hint = f"Choose a reading, or name other columns:{''.join(lines)}"
    else:
        hint = "Add the column, or name another."
    if any(one.names_labels for one in outcomes):
        return (OnlyUnnamedLabels if error.lacks_only_labels else UnnamedLabels)(f"{error} {hint}")
    return (NoLabels if error.lacks_only_labels else InputError)(f"{error} {hint}")


def _outcomes(error: MissingColumns, options: DataOptions, read: Read) -> Iterator[_Outcome]:
    table = error.table
    records = [one for index, one in enumerate(table.records) if index not in table.left_out]
    table = replace(table, records=list(spread(records, _MOST_ROWS_TRIED)), left_out={})
    sample = "in a sample, " * (len(table.records) < len(records))
    start: Reading = {}
    may_lack_header = "text" in error.missing and table.read_as["format"] in ("csv", "excel")
    if may_lack_header and not options.no_header and header_is_data(_cells(table, set())):
        start = {"no_header": True}
        table.records.insert(0, (1, table.columns))
        table.columns = position_names(len(table.columns))
    columns = _cells(table, set() if start else error.taken)
    fields = {n: own for name in columns for n, own in with_fields(name, columns[name]).items()}
    for guess in readings(fields, error.missing)[:_MOST_TRIED]:
        reading = start | _completed(guess, options, error.missing)
        names_labels = bool(reading.keys() & _NO_LABELS)
        labelled = names_labels or (error.labelled and not error.missing.keys() & _NO_LABELS)
        changes = (_NO_LABELS if names_labels else {}) | reading
        copy = replace(table, records=[(n, [*cells]) for n, cells in table.records], notes=[])
        try:
            rows = read(copy, replace(options, **changes), labelled)
        except (MissingColumns, NoLabels):
            continue
        except InputError as refusal:
            yield _Outcome(_flags(reading), f"a refusal: {refusal}", names_labels, is_sound=False)
            continue
        is_one_class = len(table.records) > 1 and len({row.labels for row in rows}) == 1
        lacks_texts = "text" in guess and len({row.text for row in rows}) < len(rows) / 4
        if rows and not lacks_texts and not (names_labels and is_one_class):
            yield _Outcome(_flags(reading), sample + _described(rows, labelled), names_labels)


def _cells(table: Table, taken: set[int]) -> dict[str, list[str]]:
    """Of a name that repeats, the first column counts."""
    records = spread(table.records)
    columns: dict[str, list[str]] = {}
    for position, name in enumerate(table.columns):
        if name.strip() and position not in taken:
            columns.setdefault(name.strip(), [cells[position].strip() for _, cells in records])
    return columns


def _completed(guess: Reading, options: DataOptions, missing: dict[str, list[str]]) -> Reading:
    """Where an option names several columns, those that were found stay."""
    reading = dict(guess)
    for option in guess.keys() & missing.keys() & {"text", "levels", "metadata", "label"}:
        given = options.labels if option == "label" else getattr(options, option)
        if len(guess[option]) == len(missing[option]):
            found = dict(zip(missing[option], guess[option], strict=True))
            reading[option] = tuple(found.get(name, name) for name in given or missing[option])
    for option in guess.keys() & {"group", "rationale"}:
        (reading[option],) = guess[option]
    return reading


def _flags(reading: Reading) -> str:
    words: list[str] = []
    for option, value in sorted(
        reading.items(), key=lambda pair: pair[0] not in ("no_header", "text")
    ):
        flag = f"--{option.replace('_', '-')}"
        values = [",".join(value)] if option == "levels" else value
        for one in values if isinstance(values, list | tuple) else [values]:
            words += [flag] if one is True else [flag, one]
    return shlex.join(words)


def _described(rows: list[Row], labelled: bool) -> str:
    row = next((row for row in rows if row.labels), rows[0])
    example = f"such as {brief(row.text, 50)}"
    if not labelled:
        return f"{counted(len(rows), 'text')}, {example}."
    labels = counted(len({path for row in rows for path in row.labels}), "label")
    kind = "several a text" if any(row.labels[1:] for row in rows) else "one a text"
    named = brief(" | ".join(map(display, row.labels)), 50)
    return f"{counted(len(rows), 'row')} with {labels} ({kind}), {example} labelled {named}."
