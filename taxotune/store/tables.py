"""CSV in which users' text stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

_RUNS_AS_FORMULA = re.compile(r"(?![+-][\d.,]*$)\s*[=+@-]|[\t\r]")


def csv_bytes(header: Sequence[object] | None, rows: Iterable[Sequence[object]]) -> bytes:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    csv.writer(text).writerows(
        map(_inert, row) for row in (rows if header is None else [header, *rows])
    )
    return text.getvalue().encode()


def is_formula(cell: object) -> bool:
    return isinstance(cell, str) and _RUNS_AS_FORMULA.match(cell) is not None


def _inert(cell: object) -> object:
    return f"'{cell}" if is_formula(cell) else cell
