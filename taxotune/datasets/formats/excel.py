"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from functools import partial
from typing import Any

import openpyxl
from openpyxl.utils.cell import range_boundaries
from openpyxl.utils.escape import unescape

from taxotune.datasets.formats.grid import HEADER_SEARCH_ROWS, named_columns, table_from_grid
from taxotune.datasets.formats.sheets import (
    SHEET_COLUMN,
    are_alike,
    are_classes,
    could_be_classes,
    join_sheets,
)
from taxotune.datasets.formats.table import NumberedCells, Table, as_text, brief
from taxotune.datasets.limits import check_table_size, check_unpacked_size
from taxotune.datasets.options import DataOptions
from taxotune.datasets.spelling import match_key
from taxotune.errors import InputError, unknown_name

_MERGED = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref=["']([A-Z]+\d+:[A-Z]+\d+)""")
_FIXED_DIGITS = re.compile(r"0+(?:\.(0+))?")


def read_excel(data: bytes, name: str, options: DataOptions, *, labelled: bool) -> Table:
    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        check_unpacked_size(sum(member.file_size for member in members), name)
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            return _read_sheets(book.worksheets, name, options, labelled)
    except InputError:
        raise
    # openpyxl reports damage with whatever its zip and XML parsers raise.
    except Exception as error:
        raise InputError(f"{name} is not a readable workbook ({error}). Save it again.") from None


def _read_sheets(sheets: list[Any], name: str, options: DataOptions, labelled: bool) -> Table:
    chosen = _choose_sheet(sheets, options)
    table = _sheet_table(chosen, name, options)
    if len(sheets) == 1 or options.sheet is not None:
        return table
    texts = options.text or ("text",)
    titles = [
        sheet.title
        for sheet in sheets
        if sheet.sheet_state == "visible"
        and any(set(map(match_key, texts)) <= set(map(match_key, cells)) for cells in _top(sheet))
    ]
    labels = [*options.labels, *options.levels] or ["label"]
    if not options.one_hot and not any(map(table.has, labels)):
        tables = {
            sheet.title: table if sheet is chosen else _sheet_table(sheet, name, options)
            for sheet in sheets
            if sheet.sheet_state == "visible" and any(map(any, _top(sheet)))
        }
        alike = {title: other for title, other in tables.items() if are_alike(table, other)}
        if len(alike) > 1:
            joined = join_sheets(alike, [sheet.title for sheet in sheets])
            if list(map(match_key, labels)) == [SHEET_COLUMN] or are_classes(joined, list(alike)):
                return joined
            if could_be_classes(list(alike)):
                table.advice = f"If each sheet is a class, pass --label {SHEET_COLUMN}."
    if len(titles) > 1 and not labelled:
        raise InputError(
            f"{name} has texts on the sheets {', '.join(map(brief, titles))}. Pick one with "
            "--sheet, or put them on one."
        )
    table.notes.insert(0, f"Read only the sheet {chosen.title!r}; --sheet picks another.")
    return table


def _top(sheet: Any) -> list[list[str]]:
    rows = sheet.iter_rows(max_row=HEADER_SEARCH_ROWS, values_only=True)
    return [list(map(as_text, row)) for row in rows]


def _choose_sheet(sheets: list[Any], options: DataOptions) -> Any:
    def fit(sheet: Any) -> tuple[int, bool, bool]:
        top = _top(sheet)
        named = max((named_columns(cells, options) for cells in top), default=0)
        return named, any(map(any, top)), sheet.sheet_state == "visible"

    for sheet in sheets:
        sheet.reset_dimensions()
        sheet._get_row = partial(_without_empty_cells, sheet._get_row)
        if options.sheet is not None and match_key(sheet.title) == match_key(options.sheet):
            return sheet
    if options.sheet is not None:
        raise unknown_name("sheet", options.sheet, [sheet.title for sheet in sheets])
    return max(sheets, key=fit)


def _without_empty_cells(get_row: Any, cells: list[dict[str, Any]], *rest: Any) -> Any:
    """openpyxl fills a row up to its last cell, which may be a mere format 16,000 columns on."""
    return get_row([cell for cell in cells if cell["value"] is not None], *rest)


def _sheet_table(sheet: Any, name: str, options: DataOptions) -> Table:
    records = _records(sheet, name)
    _fill_merged(records, sheet)
    table = Table(name, [], records, {"format": "excel", "sheet": sheet.title}, unit="row")
    return table_from_grid(table, options)


def _records(sheet: Any, name: str) -> list[NumberedCells]:
    records = []
    width = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_shown(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        records.append((number, cells))
        width = max(width, len(cells))
        check_table_size(number, width, name)
    while records and not records[-1][1]:
        records.pop()
    return [(number, cells + [""] * (width - len(cells))) for number, cells in records]


def _fill_merged(records: list[NumberedCells], sheet: Any) -> None:
    """Excel keeps a merged cell's value in its first row only. Each row beside it gets it too."""
    # openpyxl lists merged cells only when it holds a whole workbook in memory.
    with sheet._get_source() as source:
        merged = _MERGED.findall(source.read())
    for reference in merged:
        column, top, _, bottom = range_boundaries(reference.decode())
        rows = [cells for _, cells in records[top - 1 : bottom] if column <= len(cells)]
        for cells in filter(any, rows[1:]):
            cells[column - 1] = rows[0][column - 1]


def _shown(cell: Any) -> str:
    """Excel stores 007 and 1.10 as 7 and 1.1, with the zeros in the cell's format."""
    if isinstance(cell.value, str):
        return unescape(cell.value)
    if type(cell.value) not in (int, float):
        return as_text(cell.value)
    if digits := _FIXED_DIGITS.fullmatch(cell.number_format):
        shown = f"{cell.value:0{len(digits[0])}.{len(digits[1] or '')}f}"
        if float(shown) == cell.value:
            return shown
    return as_text(cell.value)
