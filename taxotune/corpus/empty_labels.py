"""Rows with an empty list of labels, or all zeros: has nobody labelled them, or does none apply?"""

import re
from collections.abc import Sequence
from itertools import groupby

from taxotune.corpus.formats.table import Table, counted
from taxotune.corpus.label_cells import is_mark, is_yes
from taxotune.corpus.options import DataOptions
from taxotune.corpus.rows import Row
from taxotune.errors import InputError

SKIPPED = "an empty list of labels"
_EMPTY = re.compile(r"\[\s*\]|\{\}|[\[(]?\s*0(\.0*)?([\s,;|]++0(\.0*)?)++\s*[\])]?")
# Among texts with several labels, a few with none are usual. More look like unfinished work.
_MOST_SHARE, _LONGEST_RUN = 0.2, 10


def is_labelled(cells: Sequence[str], options: DataOptions) -> bool:
    """Whether the label cells of a row show that someone has labelled it."""
    filled = list(filter(None, map(str.strip, cells)))
    if options.keep_empty_lists:
        return bool(filled)
    are_marks = options.one_hot or (len(options.labels) > 1 and all(map(is_mark, filled)))
    if are_marks and len(cells) > 1:
        return any(map(is_yes, filled))
    return not all(map(_EMPTY.fullmatch, filled))


def without_unlabelled(
    rows: list[Row], table: Table, options: DataOptions, *, multi_label: bool, one_column: bool
) -> list[Row]:
    """`multi_label` is what training has shown. `one_column` says that 0 is the other class."""
    if options.skip_empty_lists and options.keep_empty_lists:
        raise InputError("Give only one of --skip-empty-lists and --keep-empty-lists.")
    labelled = [row for row in rows if row.labels]
    empty = len(rows) - len(labelled)
    if options.skip_empty_lists or not empty:
        return labelled
    # A labelling tool's own export tells an answer of "none" from a task that is still open.
    if options.keep_empty_lists or one_column or "layout" in table.read_as:
        return rows
    has_one_label = len({row.labels for row in labelled}) == 1
    multi_label = multi_label or any(len(row.labels) > 1 for row in labelled)
    if not labelled or not (multi_label or has_one_label):
        return labelled
    first = next(row.place for row in rows if not row.labels)
    found = f"an empty list of labels, or all zeros, in {counted(empty, 'row')}, first in {first}"
    runs = groupby(rows, key=lambda row: bool(row.labels))
    longest_run = max(len(list(run)) for has_labels, run in runs if not has_labels)
    if empty > _MOST_SHARE * len(rows) or longest_run > _LONGEST_RUN:
        raise InputError(
            f"{table.name} has {found}. If they are not labelled yet, pass --skip-empty-lists. "
            "If no label applies to them, pass --keep-empty-lists."
        )
    table.notes.append(
        f"Found {found}. Each is read as a text to which no label applies; if they are not "
        "labelled yet, pass --skip-empty-lists."
    )
    return rows
