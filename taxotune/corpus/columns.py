"""Finds the columns that the options name."""

from dataclasses import replace
from fnmatch import fnmatchcase
from typing import NamedTuple

from taxotune.corpus.formats.table import Table, brief, empty_file
from taxotune.corpus.options import DataOptions
from taxotune.corpus.spelling import match_key, tidy
from taxotune.corpus.suggestions import suggest_flags
from taxotune.errors import InputError

_LISTED_COLUMNS = 60


class Columns(NamedTuple):
    """Positions in a table's records. At most one of the three kinds of label is filled."""

    text: list[int]
    metadata: list[int]
    label: list[int]
    levels: list[int]
    one_hot: list[int]
    rationale: list[int]


def find_columns(table: Table, options: DataOptions, *, labelled: bool) -> Columns:
    if labelled and sum(map(bool, (options.label, options.levels, options.one_hot))) > 1:
        raise InputError("Give only one of --label, --levels and --one-hot.")
    options = _with_defaults(table, options)
    names = {"text": options.text, "metadata": options.metadata}
    if labelled:
        names["label"] = (options.label,) if options.label else ()
        names["levels"] = options.levels
        names["rationale"] = (options.rationale,) if options.rationale else ()
    found = {
        flag: [_position(table, name) for name in names.get(flag, ())] for flag in Columns._fields
    }
    missing = {
        flag: absent
        for flag, wanted in names.items()
        if (absent := [name for name in wanted if _position(table, name) < 0])
    }
    if labelled and options.one_hot:
        taken, pattern = set().union(*found.values()), match_key(options.one_hot)
        found["one_hot"] = [
            position
            for position, name in enumerate(table.columns)
            if position not in taken and name.strip() and fnmatchcase(match_key(name), pattern)
        ]
        if not found["one_hot"]:
            missing["one_hot"] = [options.one_hot]
    if missing:
        raise _not_found(table, missing, found)
    return Columns(**found)


def _with_defaults(table: Table, options: DataOptions) -> DataOptions:
    kind = table.read_as["format"]
    # Such names come from a model that was trained on another kind of file.
    has_no_names = kind in ("fasttext", "lines")
    has_no_positions = options.no_header and "1" not in table.columns
    if has_no_names or (has_no_positions and all(name.isdigit() for name in options.text)):
        options = replace(options, text=(), label=None, levels=(), one_hot=None)
    text = ("title", "body") if kind == "germeval" else ("text",)
    if options.no_header and table.columns == ["1"]:
        text = ("1",)
    label = None if options.levels or options.one_hot else options.label or "label"
    return replace(options, text=options.text or text, label=label)


def _position(table: Table, name: str) -> int:
    """-1 for a column that is missing."""
    for key in (tidy, match_key):
        matches = [i for i, column in enumerate(table.columns) if key(column) == key(name)]
        if len(matches) > 1:
            raise InputError(
                f"{table.name} has {len(matches)} columns {name!r}. Rename all but one."
            )
        if matches:
            return matches[0]
    return -1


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
    return InputError(f"{table.name} has no column {wanted}. Its columns: {listed}{more}. {fix}")
