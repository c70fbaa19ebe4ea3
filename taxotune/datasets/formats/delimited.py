"""CSV and TSV in any dialect."""

import csv
import re
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from taxotune.datasets.formats.files import lines_of
from taxotune.datasets.formats.grid import HEADER_SEARCH_ROWS, named_columns, table_from_grid
from taxotune.datasets.formats.table import NumberedCells, Table
from taxotune.datasets.limits import MAX_UNPACKED_BYTES, check_table_size
from taxotune.datasets.options import DataOptions
from taxotune.errors import InputError

DELIMITERS = "\t;,|"
_SAMPLE_CHARACTERS = 50_000
_NO_DELIMITER = "\uffff"
_SPELLINGS = {"tab": "\t", "\\t": "\t", "none": ""}


class _Dialect(NamedTuple):
    delimiter: str
    quote: str
    padded: bool
    """Whether a space follows each delimiter."""


def read_delimited(text: str, name: str, options: DataOptions) -> Table:
    table, records = open_delimited(text, lines_of(text), name, options)
    table.records = list(records)
    return table_from_grid(table, options)


def open_delimited(
    start: str, lines: Iterable[str], name: str, options: DataOptions
) -> tuple[Table, Iterator[NumberedCells]]:
    """A table with no columns yet, and the raw records. `start` is the file, or much of it."""
    dialect = _dialect(start, options)
    check_table_size(1, start.count(dialect.delimiter or _NO_DELIMITER), name)
    table = Table(name, [], [], {"format": "csv"})
    table.read_as |= {"delimiter": dialect.delimiter or "none", "quote": dialect.quote or "none"}
    if dialect.quote == "'" and options.quote is None:
        table.notes.append("Read ' as the quote around cells; --quote sets another.")
    return table, _records(lines, name, dialect)


def named_in_line(line: str, options: DataOptions) -> int:
    cells = [line, *re.split(f"[{DELIMITERS}]", line)]
    return named_columns([cell.strip().strip("\"'") for cell in cells], options)


def _dialect(text: str, options: DataOptions) -> _Dialect:
    import clevercsv

    delimiter = _character(options.delimiter, "--delimiter")
    quote = _character(options.quote, "--quote")
    lines = re.split("\r\n?|\n", text[:_SAMPLE_CHARACTERS].replace("\0", ""))
    if len(text) > _SAMPLE_CHARACTERS:
        lines = lines[:-1] or lines
    header = max(lines[:HEADER_SEARCH_ROWS], key=lambda line: named_in_line(line, options))
    if options.no_header or not named_in_line(header, options):
        header = ""
    sample = "\n".join(filter(str.strip, lines[lines.index(header) if header else 0 :]))
    # Texts are full of commas and bars, so only those in the header are candidates.
    candidates = [d for d in DELIMITERS if d in (header or sample)]
    if delimiter is not None:
        candidates = list(delimiter)
    # CleverCSV also scores cells by type, which misjudges prose, so it is shown the shape alone.
    shape = re.sub(f"[^{re.escape(''.join(candidates))}\"'\n]+", "x", sample)
    found = clevercsv.Detector().detect(shape, delimiters=candidates or [_NO_DELIMITER])
    if delimiter is None:
        is_one_column = found and not header and not found.delimiter
        delimiter = "" if is_one_column else (found and found.delimiter) or "".join(candidates[:1])
    if quote is None:
        quote = '"'
        # Quoting may start after the sample, but many TSV files are written with none at all.
        if found and delimiter == "\t" and '"' in sample:
            quote = found.quotechar or ""
        elif found and found.quotechar == "'" and (delimiter or sample.startswith("'")):
            quote = "'"
    if quote and quote == delimiter:
        raise InputError(f"{quote!r} cannot be both --quote and --delimiter. Change one.")
    padded = bool(delimiter) and header.count(delimiter) == header.count(delimiter + " ") > 0
    return _Dialect(delimiter, quote, padded)


def _character(option: str | None, flag: str) -> str | None:
    if option is None:
        return None
    character = _SPELLINGS.get(option.lower(), option)
    if len(character) > 1 or character in ("\n", "\r"):
        raise InputError(f"{flag} takes one character, 'tab' or 'none', not {option!r}.")
    return character


def _records(lines: Iterable[str], name: str, dialect: _Dialect) -> Iterator[NumberedCells]:
    csv.field_size_limit(MAX_UNPACKED_BYTES)
    quote = dialect.quote
    quoting: dict[str, Any] = {"quotechar": quote} if quote else {"quoting": csv.QUOTE_NONE}
    reader = csv.reader(
        lines,
        delimiter=dialect.delimiter or _NO_DELIMITER,
        skipinitialspace=dialect.padded,
        strict=True,
        **quoting,
    )
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{name}, line {line}: a cell opens with {quote} and does not end with it. Close the "
            "quote and double any inside it, or pass --quote none if quotes are ordinary text."
        ) from None
