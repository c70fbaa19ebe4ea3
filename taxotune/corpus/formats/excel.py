"""Excel workbooks."""

import io
import re
import warnings
import zipfile
from typing import Any

import openpyxl
from openpyxl.utils.escape import unescape

from taxotune.corpus.formats.table import (
    HEADER_SEARCH_ROWS,
    Record,
    Table,
    as_text,
    named_columns,
    table_from_grid,
)
from taxotune.corpus.limits import check_table_size, check_unpacked_size
from taxotune.corpus.options import DataOptions
from taxotune.corpus.spelling import match_key
from taxotune.errors import InputError, unknown_name

_FIXED_DIGITS = re.compile(r"0+(?:\.(0+))?")


def read_excel(data: bytes, name: str, options: DataOptions) -> Table:
    try:
        members = zipfile.ZipFile(io.BytesIO(data)).infolist()
        check_unpacked_size(sum(member.file_size for member in members), name)
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheet = _choose_sheet(book.worksheets, options)
            records = _records(sheet, name)
    except InputError:
        raise
    # openpyxl reports damage with whatever its zip and XML parsers raise.
    except Exception as error:
        raise InputError(f"{name} is not a readable workbook ({error}). Save it again.") from None
    table = Table(name, [], records, {"format": "excel", "sheet": sheet.title}, unit="row")
    if len(book.worksheets) > 1 and options.sheet is None:
        table.notes.append(f"Read only the sheet {sheet.title!r}; --sheet picks another.")
    return table_from_grid(table, options)


def _choose_sheet(sheets: list[Any], options: DataOptions) -> Any:
    def fit(sheet: Any) -> tuple[int, bool, bool]:
        top = [
            list(map(as_text, row))
            for row in sheet.iter_rows(max_row=HEADER_SEARCH_ROWS, values_only=True)
        ]
        named = max((named_columns(cells, options) for cells in top), default=0)
        return named, any(map(any, top)), sheet.sheet_state == "visible"

    for sheet in sheets:
        sheet.reset_dimensions()
        if options.sheet is not None and match_key(sheet.title) == match_key(options.sheet):
            return sheet
    if options.sheet is not None:
        raise unknown_name("sheet", options.sheet, [sheet.title for sheet in sheets])
    return max(sheets, key=fit)


def _records(sheet: Any, name: str) -> list[Record]:
    records, width = [], 0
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


def _shown(cell: Any) -> str:
    """Excel stores 007 and 1.10 as 7 and 1.1, with the zeros in the cell's format."""
    if isinstance(cell.value, str):
        return unescape(cell.value)
    if type(cell.value) in (int, float) and (digits := _FIXED_DIGITS.fullmatch(cell.number_format)):
        shown = f"{cell.value:0{len(digits[0])}.{len(digits[1] or '')}f}"
        if float(shown) == cell.value:
            return shown
    return as_text(cell.value)
