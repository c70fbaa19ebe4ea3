"""Finds the columns that the options name."""

from fnmatch import fnmatchcase
from typing import NamedTuple

from taxotune.datasets.formats.table import Table, brief, empty_file, first_few
from taxotune.datasets.nested import find_field
from taxotune.datasets.options import DataOptions
from taxotune.datasets.spelling import match_key
from taxotune.errors import InputError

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
    found = {
        flag: [_find(table, name, flag, options) for name in names.get(flag, ())]
        for flag in Columns._fields
    }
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
        if not table.columns:
            raise empty_file(table.name)
        raise MissingColumns(table, missing, found, labelled)
    # Jira writes a column for each label, all under one name.
    repeated = {table.columns[at] for at in found["label"]}
    found["label"] += [
        at for at, name in enumerate(table.columns) if name in repeated and at not in found["label"]
    ]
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
    return role in table.settled and any(_find(table, name, role, options) < 0 for name in names)


def _find(table: Table, name: str, role: str, options: DataOptions) -> int:
    same = [at for at, one in enumerate(table.columns) if match_key(one) == match_key(name)]
    if role == "label" and len({table.columns[at] for at in same}) == 1:
        return same[0]
    position = find_field(table, name)
    # A model that read `data.text` or `train.text` also reads a plain file's `text`.
    parent, _, field = name.partition(".")
    containers = {"data", "fields", table.read_as.get("list")}
    containers.update(one.partition(".")[0] for one in options.text if "." in one)
    is_plain = position < 0 and field and parent in containers and not table.has(parent)
    return find_field(table, field) if is_plain else position


def _matching(table: Table, pattern: str, taken: set[int]) -> list[int]:
    return [
        position
        for position, name in enumerate(table.columns)
        if position not in taken
        and name.strip()
        and fnmatchcase(match_key(name), match_key(pattern))
    ]


class MissingColumns(InputError):
    """`missing` has the names that were not found and `found` the positions, both by option."""

    def __init__(
        self,
        table: Table,
        missing: dict[str, list[str]],
        found: dict[str, list[int]],
        labelled: bool,
    ) -> None:
        wanted = " or ".join(repr(name) for names in missing.values() for name in names)
        listed = first_few([brief(name, 40) for name in table.columns], _LISTED_COLUMNS)
        message = f"{table.name} has no column {wanted}. Its columns: {listed}. {table.advice}"
        super().__init__(message.strip())
        self.table = table
        self.missing = missing
        self.taken = set().union(*found.values())
        self.labelled = labelled
        # One of several label columns is missing by mistake, and all of them from bare texts.
        has_a_label = any(position >= 0 for flag in _LABEL_FLAGS for position in found[flag])
        self.lacks_only_labels = not has_a_label and missing.keys() <= _LABEL_FLAGS
