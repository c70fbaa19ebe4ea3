"""How to find texts and labels in a file. A model remembers these.

Each option is declared here alone: its flag, keyword and sweep-file key follow from the field.
"""

from dataclasses import dataclass, fields
from enum import Enum, auto
from typing import Annotated, Any, Self, get_args, get_origin


@dataclass(frozen=True)
class Flag:
    """Annotates a field that the command line offers."""

    metavar: str
    help: str
    repeatable: bool = False
    panel: str = "Data options"


class Trait(Enum):
    """Annotates a field with what else follows from it."""

    INHERITED = auto()
    """`--from` takes it from the earlier sweep. The rest describe one file, run or machine."""
    PATH = auto()
    """It names an input, which no output may replace. In a file it is relative to that file."""
    FOR_LEARNERS = auto()
    """A learner finds it in its `Context`, under the same name, and configs hold it."""


INHERITED = Trait.INHERITED
PATH = Trait.PATH
FOR_LEARNERS = Trait.FOR_LEARNERS


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """`None` and `()` leave an option to the format."""

    text: Annotated[
        tuple[str, ...],
        Flag("COLUMN", "A text column; repeat for more. Default: text.", True),
        INHERITED,
    ] = ()
    label: Annotated[
        str | tuple[str, ...] | None,
        Flag("COLUMN", "A label column; repeat for more. Default: label.", True),
        INHERITED,
    ] = None
    levels: Annotated[
        tuple[str, ...], Flag("A,B,C", "A label column for each level, top first."), INHERITED
    ] = ()
    one_hot: Annotated[
        str | None, Flag("GLOB", "The 0/1 label columns, such as 'label_*'."), INHERITED
    ] = None
    label_columns: Annotated[
        str | None,
        Flag("HOW", "For several --label: merge their labels, or vote as annotators."),
        INHERITED,
    ] = None
    label_separator: Annotated[
        str, Flag("TEXT", "Between the labels in a cell. Default: |"), INHERITED
    ] = "|"
    path_separator: Annotated[
        str, Flag("TEXT", "Between the levels of a label. Default: >"), INHERITED
    ] = ">"
    skip_empty_lists: Annotated[bool, Flag("", "Take [] to mean not labelled yet."), INHERITED] = (
        False
    )
    keep_empty_lists: Annotated[
        bool, Flag("", "Take [] to mean that no label applies."), INHERITED
    ] = False
    repeated_texts: Annotated[
        str | None,
        Flag("HOW", "For a text on several rows: merge its labels, or separate."),
        INHERITED,
    ] = None
    label_map: Annotated[
        str | None, Flag("FILE", "Labels that were renamed or merged: columns from and to."), PATH
    ] = None
    hierarchy: Annotated[str | None, Flag("FILE", "Paths, a table of the tree, or SKOS."), PATH] = (
        None
    )
    metadata: Annotated[
        tuple[str, ...],
        Flag("COLUMN", "Names, codes, dates or numbers; repeat for more.", True),
        INHERITED,
    ] = ()
    rationale: Annotated[str | None, Flag("COLUMN", "Spans that people marked as the reason.")] = (
        None
    )
    group: Annotated[
        str | None, Flag("COLUMN", "Rows with one value here stay in one fold."), INHERITED
    ] = None
    no_header: Annotated[
        bool, Flag("", "There is no header; columns are named 1, 2, ..."), INHERITED
    ] = False
    encoding: Annotated[str | None, Flag("NAME", "For a file that is not Unicode, as cp1251.")] = (
        None
    )
    delimiter: Annotated[str | None, Flag("CHAR", "Overrule the detected delimiter.")] = None
    quote: Annotated[str | None, Flag("CHAR", "Overrule the detected quote.")] = None
    sheet: Annotated[str | None, Flag("NAME", "The Excel sheet to read.")] = None

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        """Keys that `saved` lacks take their defaults, and others are ignored."""
        given = {field.name: saved[field.name] for field in fields(cls) if field.name in saved}
        given |= {name: tuple(value) for name, value in given.items() if isinstance(value, list)}
        return cls(**given)

    @property
    def labels(self) -> tuple[str, ...]:
        """`label` is stored as a plain name unless there are several."""
        if not self.label:
            return ()
        return (self.label,) if isinstance(self.label, str) else self.label


def flags_of(kind: type[DataOptions]) -> dict[str, tuple[Flag, Any]]:
    """By name, each option's flag and its default."""
    declared = ((field, one) for field in fields(kind) for one in get_args(field.type))
    return {field.name: (one, field.default) for field, one in declared if isinstance(one, Flag)}


def names_with(trait: Trait, kind: type[DataOptions]) -> list[str]:
    return [field.name for field in fields(kind) if trait in get_args(field.type)]


def as_stored(name: str, given: Any) -> Any:
    """An option that holds several values may be given one or, if not repeatable, `a,b,c`."""
    declared = next(field.type for field in fields(DataOptions) if field.name == name)
    kind, flag, *_ = get_args(declared)
    if name == "label" and isinstance(given, list | tuple) and len(given) < 2:
        return given[0] if given else None
    if get_origin(kind) is not tuple or isinstance(given, list | tuple):
        return given
    if flag.repeatable or not isinstance(given, str):
        return [given]
    return [part.strip() for part in given.split(",")]
