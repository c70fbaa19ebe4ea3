"""CSV in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence

from taxotune.corpus.formulas import guarded


def csv_bytes(header: Sequence[object] | None, rows: Iterable[Sequence[object]]) -> bytes:
    """A cell that a spreadsheet would run as a formula gets an apostrophe in front."""
    text = io.StringIO()
    csv.writer(text).writerows(
        map(guarded, row) for row in (rows if header is None else [header, *rows])
    )
    return text.getvalue().encode()
