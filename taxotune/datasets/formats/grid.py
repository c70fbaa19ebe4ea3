"""From rows of cells, as CSV and Excel have them, to a table: the title, header and width."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from statistics import median_high

from taxotune.datasets.formats.table import (
    NumberedCells,
    Table,
    brief,
    counted,
    empty_file,
    position_names,
)
from taxotune.datasets.limits import check_table_size
from taxotune.datasets.options import DataOptions
from taxotune.datasets.spelling import match_key
from taxotune.errors import InputError

HEADER_SEARCH_ROWS = 30


def usual_width(records: Iterable[NumberedCells]) -> int:
    widths = Counter(len(cells) for _, cells in records if cells)
    return max(widths, key=widths.__getitem__, default=0)


def named_columns(cells: Sequence[str], options: DataOptions) -> int:
    """How many of the columns that the options ask for are named among the cells."""
    wanted = {*(options.text or ["text"]), *options.levels, *(options.labels or ["label"])}
    return len(set(map(match_key, wanted)) & set(map(match_key, cells)))


def table_from_grid(table: Table, options: DataOptions, width: int = 0) -> Table:
    """Name the columns of raw records, and give every record one cell for each.

    `width` is that of the whole file, where the records are its first piece and have no header.
    """
    records = table.records
    while records and not records[-1][1]:
        records.pop()
    first = next((i for i, (_, cells) in enumerate(records) if "".join(cells).strip()), None)
    if first is None:
        raise empty_file(table.name)
    if options.no_header:
        table.columns = position_names(width or usual_width(records))
        if "text" in map(match_key, records[first][1]):
            table.notes.append("The first row looks like a header, but --no-header makes it data.")
    else:
        header = first + _find_header(records[first : first + HEADER_SEARCH_ROWS], options)
        number, table.columns = records[header]
        if header > first:
            title = brief(" ".join(records[first][1]).strip())
            table.notes.append(f"The header is {table.unit} {number}; left out the title {title}.")
        table.records = records[header + 1 :]
    return fit_to_columns(table, options)


def fit_to_columns(table: Table, options: DataOptions) -> Table:
    records = table.records
    width = len(table.columns)
    check_table_size(len(records), width, table.name)
    # Only where there is one column is a blank line a record.
    table.records = [record for record in records if width == 1 or _is_record(record[1])]
    if table.read_as["format"] == "csv":
        _refuse_broken_texts(table, options)
        _refuse_reordered_columns(table)
    # A header with none of the wanted names gets the more useful message about missing columns.
    _fit_to_width(table, strict=options.no_header or named_columns(table.columns, options) > 0)
    return table


def _refuse_broken_texts(table: Table, options: DataOptions) -> None:
    """A line break outside quotes cuts a row in two: up to its text, and from its text on."""
    width = len(table.columns)
    wanted = set(map(match_key, options.text or ["text"]))
    texts = [place for place, name in enumerate(table.columns) if match_key(name) in wanted]
    halves = {(place + 1, width - place) for place in texts if width > 1}
    # A text of several lines has lines in between, which hold no delimiter.
    halves |= {(1, second) for first, second in halves if 1 < second < width}
    for (number, cells), (later_number, later) in pairwise(table.records):
        if (len(cells), len(later)) in halves:
            raise InputError(
                f"{table.place(number if len(cells) < width else later_number)}: too few cells. "
                "Put quotes around a text that has a line break, or add the delimiters that a "
                "short row lacks."
            )


def _refuse_reordered_columns(table: Table) -> None:
    names = set(table.columns)
    for number, cells in table.records if len(names) > 1 else ():
        if cells and cells[0] in names and set(cells) == names and cells != table.columns:
            raise InputError(
                f"{table.place(number)}: the header comes again with its columns in another "
                "order. Put the files in a folder and give that, or give them one order."
            )


def _is_record(cells: list[str]) -> bool:
    return len(cells) > 1 or bool("".join(cells).strip())


def _find_header(top: Sequence[NumberedCells], options: DataOptions) -> int:
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in top]
    matches = [named_columns(cells, options) for _, cells in top]
    best = matches.index(max(matches))
    # One match under a row as wide as itself is more likely a value, such as the label "text".
    is_widest_so_far = max(filled[:best], default=0) < max(filled[best], 2)
    if matches[best] > 1 or (matches[best] and is_widest_so_far):
        return best
    usual = median_high(count for count in filled if count)
    return next(index for index, count in enumerate(filled) if count >= min(usual, 2))


def _fit_to_width(table: Table, *, strict: bool) -> None:
    width = len(table.columns)
    unnamed = [position for position, name in enumerate(table.columns) if not name.strip()]
    advice = "check that no cells have shifted"
    for number, cells in table.records:
        if strict and len(cells) > width and "".join(cells[width:]).strip():
            raise InputError(
                f"{table.place(number)}: {len(cells)} cells for {counted(width, 'column')}. Put "
                "quotes around a text that holds the delimiter, or set --delimiter or --quote."
            )
        if 0 < len(cells) < width - len(unnamed):
            table.flag("too few cells", number, advice)
        cells[width:] = [""] * (width - len(cells))
        # An unnamed first column is the index that pandas and R write.
        if unnamed and any(cells[position].strip() for position in unnamed if position):
            table.flag("a cell under no column name", number, advice)
