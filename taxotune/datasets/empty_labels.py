"""Rows with an empty list of labels, or all zeros: has nobody labelled them, or does none apply?"""

import re
from collections.abc import Sequence
from itertools import compress, groupby
from operator import not_

from taxotune.datasets.columns import Columns
from taxotune.datasets.formats.table import Table, counted
from taxotune.datasets.label_cells import is_mark, is_yes
from taxotune.datasets.options import DataOptions
from taxotune.datasets.rows import Row
from taxotune.errors import InputError

SKIPPED = "an empty list of labels"
_ZEROS = r"[\[(]?\s*0(\.0*)?([\s,;|]++0(\.0*)?)++\s*[\])]?"
# A lone label with a score of 0 is someone's "no".
_ZEROS_BY_NAME = r'\{(\s*"[^"]*":\s*(0(\.0*)?|false),?){2,}+\s*\}|\{\}'
_EMPTY = re.compile(rf"\[\s*\]|{_ZEROS}|{_ZEROS_BY_NAME}")
# Among texts with several labels, a few with none are usual. More look like unfinished work.
_FEW = 2
_MOST_SHARE = 0.2
_LONGEST_RUN = 10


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
    rows: list[Row], table: Table, columns: Columns, options: DataOptions, *, multi_label: bool
) -> list[Row]:
    """`multi_label` is what training has shown."""
    if options.skip_empty_lists and options.keep_empty_lists:
        raise InputError("Give only one of --skip-empty-lists and --keep-empty-lists.")

    # In a lone column 0 is the other class.
    if options.keep_empty_lists or len(columns.one_hot) == 1:
        return rows

    def is_unclear(row: Row) -> bool:
        assert row.position is not None
        cells = (table.records[row.position - 1][1][place].strip() for place in columns.label)
        return all("{" not in cell or _EMPTY.fullmatch(cell) for cell in cells)

    unclear = [not row.labels and is_unclear(row) for row in rows]
    labelled = list(compress(rows, map(not_, unclear)))
    if options.skip_empty_lists or len(labelled) == len(rows):
        return labelled
    # A labelling tool knows which tasks are still open.
    if "layout" in table.read_as:
        return rows
    has_one_label = len({row.labels for row in labelled}) == 1
    if not (multi_label or has_one_label or any(len(row.labels) > 1 for row in labelled)):
        return labelled
    count = sum(unclear)
    first = rows[unclear.index(True)].place
    found = f"an empty list of labels, or all zeros, in {counted(count, 'row')}, first in {first}"
    longest_run = max(len(list(run)) for is_empty, run in groupby(unclear) if is_empty)
    if count > max(_FEW, _MOST_SHARE * len(rows)) or longest_run > _LONGEST_RUN:
        raise InputError(
            f"{table.name} has {found}. If they are not labelled yet, pass --skip-empty-lists. "
            "If no label applies to them, pass --keep-empty-lists."
        )
    table.notes.append(
        f"Found {found}. Each is read as a text to which no label applies; if they are not "
        "labelled yet, pass --skip-empty-lists."
    )
    return rows
