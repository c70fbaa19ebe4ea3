"""Finds the columns that the options name."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from taxotune.datasets.column_guessing import suggest_flags
from taxotune.datasets.formats.table import Table, brief, empty_file
from taxotune.datasets.nested import find_field
from taxotune.datasets.options import DataOptions
from taxotune.datasets.spelling import match_key
from taxotune.errors import InputError, NoLabels

_LISTED_COLUMNS = 60
_LABEL_FLAGS = {"label", "levels", "one_hot"}


class Columns(NamedTuple):
    """Positions in a table's records. At most one of the three kinds of label is filled."""

    text: list[int]
    metadata: list[int]
    label: list[int]
    levels: list[int]
    one_hot: list[int]
    rationale: list[int]
    group: list[int]


def find_columns(table: Table, options: DataOptions, *, labelled: bool) -> Columns:
    names = {"text": _text_names(table, options), "metadata": options.metadata}
    if labelled:
        names |= _label_names(table, options)
        names["rationale"] = (options.rationale,) if options.rationale else ()
        names["group"] = (options.group,) if options.group else ()
    pattern = names.pop("one_hot", ())
    found = {flag: [_find(table, name) for name in names.get(flag, ())] for flag in Columns._fields}
    missing = {}
    for flag, wanted in names.items():
        absent = [name for name, at in zip(wanted, found[flag], strict=True) if at < 0]
        if absent:
            missing[flag] = absent
    if pattern:
        found["one_hot"] = _matching(table, pattern[0], taken=set().union(*found.values()))
        if not found["one_hot"]:
            missing["one_hot"] = list(pattern)
    if missing:
        raise _not_found(table, missing, found)
    return Columns(**found)


def _text_names(table: Table, options: DataOptions) -> tuple[str, ...]:
    if options.text and not _are_of_another_file(table, options, "text", options.text):
        return options.text
    return ("1",) if options.no_header and table.columns == ["1"] else table.text


def _label_names(table: Table, options: DataOptions) -> dict[str, tuple[str, ...]]:
    one_hot = (options.one_hot,) if options.one_hot else ()
    given = {"label": options.labels, "levels": options.levels, "one_hot": one_hot}
    if sum(map(bool, given.values())) > 1:
        raise InputError("Give only one of --label, --levels and --one-hot.")
    names = options.labels + options.levels + one_hot
    is_usable = names and not _are_of_another_file(table, options, "label", names)
    return given if is_usable else {"label": (table.label,)}


def _are_of_another_file(
    table: Table, options: DataOptions, role: str, names: tuple[str, ...]
) -> bool:
    """A model remembers the names in its training file, which may have been of another kind."""
    if options.no_header and "1" not in table.columns and all(map(str.isdigit, options.text)):
        return True
    return role in table.settled and any(_find(table, name) < 0 for name in names)


def _find(table: Table, name: str) -> int:
    position = find_field(table, name)
    parent, _, field = name.partition(".")
    # A model that read `data.text` also reads a plain file's `text`.
    is_of_a_tool = position < 0 and field and parent in ("data", "fields")
    return table.position(field) if is_of_a_tool else position


def _matching(table: Table, pattern: str, taken: set[int]) -> list[int]:
    return [
        position
        for position, name in enumerate(table.columns)
        if position not in taken
        and name.strip()
        and fnmatchcase(match_key(name), match_key(pattern))
    ]


def _not_found(
    table: Table, missing: dict[str, list[str]], found: dict[str, list[int]]
) -> InputError:
    if not table.columns:
        return empty_file(table.name)
    wanted = " or ".join(repr(name) for names in missing.values() for name in names)
    listed = ", ".join(brief(name, 40) for name in table.columns[:_LISTED_COLUMNS])
    more = ", ..." if len(table.columns) > _LISTED_COLUMNS else ""
    flags = suggest_flags(table, missing, found)
    fix = f"Try: {flags}" if flags else "Add the column, or name another."
    advice = f"{table.advice} " if table.advice else ""
    # One of several label columns is missing by mistake, and all of them from bare texts.
    has_a_label = any(position >= 0 for flag in _LABEL_FLAGS for position in found[flag])
    kind = InputError if has_a_label or missing.keys() - _LABEL_FLAGS else NoLabels
    return kind(f"{table.name} has no column {wanted}. Its columns: {listed}{more}. {advice}{fix}")
