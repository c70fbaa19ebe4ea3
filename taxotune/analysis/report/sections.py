"""The parts of a page below its first screen: each a heading, a note, a table and charts."""

from collections.abc import Sequence
from dataclasses import dataclass

import pandas as pd

from taxotune.analysis.report.drawing import Chart


@dataclass(frozen=True)
class Section:
    id: str
    title: str
    note: str = ""
    table: pd.DataFrame | None = None
    charts: Sequence[Chart] = ()
    marked: Sequence[int] = ()
    """The places of the rows that stand out."""
    warning: str = ""
    is_folded: bool = False
