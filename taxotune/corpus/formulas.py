"""Cells that a spreadsheet would run as formulas, and the apostrophe that stops it."""

import re

from taxotune.corpus.formats.table import Table

ROW_COLUMN = "row"
"""The last column of a file that `suggest` wrote."""

_RUNS_AS_FORMULA = re.compile(r"(?![+-][\d.,]*$)\s*[=+@-]|[\t\r]")


def is_formula(cell: object) -> bool:
    return isinstance(cell, str) and _RUNS_AS_FORMULA.match(cell) is not None


def looks_guarded(cell: str) -> bool:
    return cell.startswith("'") and is_formula(cell.lstrip("'"))


def remove_guards(table: Table) -> None:
    """A file from `suggest` comes back as training data, and its texts must be as they were."""
    if table.columns[-1:] == [ROW_COLUMN]:
        for _, cells in table.records:
            # Rows with no number are the user's own, in a file that holds both.
            if cells[-1].strip():
                cells[:] = [cell[1:] if looks_guarded(cell) else cell for cell in cells]
