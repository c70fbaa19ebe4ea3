"""A text with its labels, as every reader returns it."""

from typing import NamedTuple

from taxotune.datasets.taxonomy import LabelPath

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
    group: str = ""
    """Its cell in the column of `--group`. Rows that share one stay together."""
    labelled_by: str = ""
    """Its cell in that column, in lower case, if there is one."""
