"""A sheet for each class."""

import re

from taxotune.datasets.column_guessing import label_columns, text_columns
from taxotune.datasets.formats.table import Table, brief, names_splits
from taxotune.datasets.limits import check_table_size
from taxotune.datasets.spelling import match_key

SHEET_COLUMN = "sheet"
_UNNAMED = re.compile(r"(sheet|tabelle|feuil|hoja|foglio|planilha|blad|лист|工作表) ?\d+", re.I)


def are_alike(one: Table, other: Table) -> bool:
    """With the same columns or, where neither has a title, a few more in one of them."""
    first, second = ({match_key(name) for name in table.columns} - {""} for table in (one, other))
    is_within = first <= second or second <= first
    return first == second or (is_within and not one.notes and not other.notes)


def join_sheets(tables: dict[str, Table], all_titles: list[str]) -> Table:
    """The records of all sheets, with their sheet's name as a further column."""
    first = next(iter(tables.values()))
    columns = [name for name in first.columns if name.strip()]
    joined = Table(first.name, [*columns, SHEET_COLUMN], [], {"format": "excel", "sheet": "all"})
    joined.label = SHEET_COLUMN
    joined.settled = {"label"}
    for title, table in tables.items():
        for (number, _), *cells in zip(table.records, *map(table.cells_of, columns), strict=True):
            joined.places.append(f"sheet {title}, row {number}")
            joined.records.append((len(joined.places), [*cells, title]))
        joined.notes += [f"Sheet {brief(title)}: {note}" for note in table.all_notes()]
    check_table_size(len(joined.records), len(joined.columns), joined.name)
    if others := [brief(title) for title in all_titles if title not in tables]:
        joined.notes.append(f"Left out the sheets that are unlike the rest: {', '.join(others)}.")
    joined.notes.append(f"Read {len(tables)} sheets, each as one class; --sheet picks just one.")
    return joined


def are_classes(joined: Table, titles: list[str]) -> bool:
    """Whether nothing but the sheets' names could be the labels."""
    columns = {name: joined.cells_of(name) for name in joined.columns[:-1]}
    return could_be_classes(titles) and not set(label_columns(columns)) - set(
        text_columns(columns)[:1]
    )


def could_be_classes(titles: list[str]) -> bool:
    return not names_splits(titles) and not any(map(_UNNAMED.fullmatch, titles))
