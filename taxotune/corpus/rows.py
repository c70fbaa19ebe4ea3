"""A corpus as every reader returns it."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from taxotune.corpus.taxonomy import LabelPath, Taxonomy

Span = tuple[int, int]
TEXT_JOINER = "\n"


class Row(NamedTuple):
    text: str
    """The text cells exactly as given, joined by `TEXT_JOINER`."""
    labels: tuple[LabelPath, ...] = ()
    """The deepest node of each path, sorted. Ancestors are implied."""
    metadata: tuple[str, ...] = ()
    """One cell for each of `DataOptions.metadata`."""
    rationale: tuple[Span, ...] | None = None
    position: int | None = None
    """The record's number in its source, from 1, as among the rows that `predict` writes.

    Skipped records count. The header, a title above it and blank lines are not records.
    """
    place: str | None = None
    """Where the user finds it in the source, such as "line 17" or "billing/4.txt"."""
    in_validation_file: bool = False
    """Whether `position` and `place` refer to the file of `--validation`."""


@dataclass(frozen=True)
class Corpus:
    rows: list[Row]
    skipped: dict[str, int] = field(default_factory=dict)
    """Counts of rows left out, by reason."""
    notes: list[str] = field(default_factory=list)
    """Whatever else the reader changed or assumed, as sentences for the user."""
    hierarchy: Taxonomy | None = None
    """The tree of `--hierarchy`, which turns bare label names into paths."""
    read_as: dict[str, Any] = field(default_factory=dict)
    """The format and its settings, and under `columns` the names that were used."""
