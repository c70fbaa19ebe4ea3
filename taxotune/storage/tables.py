"""CSV in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence

from taxotune.datasets.formulas import is_formula, looks_guarded


def csv_bytes(
    header: Sequence[object] | None, rows: Iterable[Sequence[object]], *, is_read_back: bool = True
) -> bytes:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front.

    Reading takes one off where it knows the file by its header, so a cell that came with one then
    gets a second.
    """

    def inert(cell: object) -> object:
        came_with_one = is_read_back and isinstance(cell, str) and looks_guarded(cell)
        return f"'{cell}" if is_formula(cell) or came_with_one else cell

    text = io.StringIO()
    csv.writer(text).writerows(
        map(inert, row) for row in (rows if header is None else [header, *rows])
    )
    return text.getvalue().encode()
