"""CSV and TSV in any dialect."""

import csv
import io
from typing import Any

import clevercsv

from taxotune.corpus.limits import MAX_UNPACKED_BYTES
from taxotune.corpus.options import DataOptions
from taxotune.corpus.table import Record, Table, named_columns, table_from_grid
from taxotune.errors import InputError

_SAMPLE_CHARACTERS = 50_000
_NO_DELIMITER = "\uffff"
_SPELLINGS = {"tab": "\t", "\\t": "\t", "none": ""}


def read_delimited(text: str, name: str, options: DataOptions) -> Table:
    delimiter, quote, escape = _dialect(text, options)
    read_as = {"format": "csv", "delimiter": delimiter, "quote": quote, "escape": escape}
    records = _records(text, name, delimiter, quote, escape)
    return table_from_grid(Table(name, [], records, read_as), options)


def _dialect(text: str, options: DataOptions) -> tuple[str, str, str]:
    delimiter = _character(options.delimiter, "--delimiter")
    quote = _character(options.quote, "--quote")
    sample = text[:_SAMPLE_CHARACTERS]
    if len(text) > len(sample):
        sample = sample.rpartition("\n")[0] or sample
    first = sample.lstrip().partition("\n")[0].strip().strip('"')
    if delimiter is None and not options.no_header and named_columns([first], options):
        delimiter = ""
    found = clevercsv.Detector().detect(sample, delimiters=delimiter or ",;\t|")
    if delimiter is None:
        delimiter = (found.delimiter if found else ",") or ""
    if quote is None:
        quote = "'" if found and found.quotechar == "'" else '"'
    return delimiter, quote, ""


def _character(option: str | None, flag: str) -> str | None:
    if option is None:
        return None
    character = _SPELLINGS.get(option.lower(), option)
    if len(character) > 1 or character in ("\n", "\r"):
        raise InputError(f"{flag} takes one character, 'tab' or 'none', not {option!r}.")
    return character


def _records(text: str, name: str, delimiter: str, quote: str, escape: str) -> list[Record]:
    csv.field_size_limit(MAX_UNPACKED_BYTES)
    quoting: dict[str, Any] = {"quotechar": quote} if quote else {"quoting": csv.QUOTE_NONE}
    reader = csv.reader(
        io.StringIO(text, newline=""),
        delimiter=delimiter or _NO_DELIMITER,
        escapechar=escape or None,
        strict=True,
        **quoting,
    )
    records, line = [], 1
    try:
        for cells in reader:
            records.append((line, cells))
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{name}, line {line}: a cell opens with {quote} and does not end with it. Close the "
            "quote and double any inside it, or pass --quote none if quotes are ordinary text."
        ) from None
    return records
