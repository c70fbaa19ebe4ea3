"""Cells that a spreadsheet would run as formulas, and the apostrophe that stops it."""

import re

from taxotune.datasets.formats.table import Table

ROW_COLUMN = "row"
"""The last column of a file that `suggest` wrote."""
COLUMNS_OF_LABEL = {"confidence", "labelled_by"}

# Those of `predict`, either of which people may remove or rename, `audit` and `label`.
_OUR_COLUMNS = ({"predicted"}, {"scores"}, {"given", "suggested"}, COLUMNS_OF_LABEL)
_RUNS_AS_FORMULA = re.compile(r"(?![+-][\d.,]*$)\s*[=+@-]|[\t\r]")


def is_formula(cell: object) -> bool:
    return isinstance(cell, str) and _RUNS_AS_FORMULA.match(cell) is not None


def looks_guarded(cell: str) -> bool:
    return cell.startswith("'") and is_formula(cell.lstrip("'"))


def remove_guards(table: Table) -> None:
    """In a file that taxotune wrote. In any other, an apostrophe is the user's own."""
    if table.read_as["format"] not in ("csv", "excel"):
        return
    from_suggest = table.columns[-1:] == [ROW_COLUMN]
    if not (from_suggest or any(own <= set(table.columns) for own in _OUR_COLUMNS)):
        return
    table.columns = list(map(_unguarded, table.columns))
    for _, cells in table.records:
        # Rows with no number are the user's own, in a file that holds both.
        if not from_suggest or cells[-1].strip():
            cells[:] = map(_unguarded, cells)


def _unguarded(cell: str) -> str:
    return cell[1:] if looks_guarded(cell) else cell
