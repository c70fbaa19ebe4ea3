"""Tells the format of a source, mostly by its content, and reads it into a table."""

import os
import re
from typing import TYPE_CHECKING, TypeAlias, Union

from taxotune.corpus.delimited import DELIMITERS, named_in_line, read_delimited
from taxotune.corpus.files import ZIP_MAGIC, decode, detect_encoding, read_bytes
from taxotune.corpus.frames import read_frame, read_parquet
from taxotune.corpus.germeval import read_books
from taxotune.corpus.json_records import read_json
from taxotune.corpus.lines import FASTTEXT_LABEL, read_fasttext, read_plain_lines
from taxotune.corpus.options import DataOptions
from taxotune.corpus.table import HEADER_SEARCH_ROWS, Table, empty_file
from taxotune.errors import InputError

if TYPE_CHECKING:
    import pandas

Source: TypeAlias = Union[str, os.PathLike[str], "pandas.DataFrame"]

_START_CHARACTERS = 10_000
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_BOOKS_START = re.compile(r"\s*(<[^<>]*>\s*)*<book[\s>]")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")


def read_table(source: Source, options: DataOptions, *, labelled: bool) -> Table:
    if not isinstance(source, str | os.PathLike):
        return read_frame(source, options)
    name = str(source)
    data, suffix = read_bytes(source)
    if data.startswith(b"PAR1") and (suffix == ".parquet" or data.endswith(b"PAR1")):
        return read_parquet(data, name)
    if data.startswith(ZIP_MAGIC):
        from taxotune.corpus.excel import read_excel

        return read_excel(data, name, options)
    detected = detect_encoding(data)
    # A model may remember the encoding of a CSV file, which says nothing of JSON or books.
    is_unicode = detected is not None and (detected.startswith("utf") or data.isascii())
    start = data[:_START_CHARACTERS].decode(detected or "ascii", "ignore")
    is_structured = _JSON_START.match(start) or _BOOKS_START.match(start)
    encoding = detected if is_unicode and is_structured else options.encoding or detected
    text = decode(data, name, encoding)
    if not text.strip():
        raise empty_file(name)
    try:
        table = _parse(text, name, suffix, options, labelled)
    except RecursionError:
        raise InputError(f"{name} nests lists or objects too deeply. Flatten it.") from None
    table.read_as["encoding"] = "ascii" if text.isascii() and is_unicode else str(encoding)
    if not is_unicode and not options.encoding:
        table.notes.append(f"Read as {encoding}; if letters look wrong, set --encoding.")
    return table


def _parse(text: str, name: str, suffix: str, options: DataOptions, labelled: bool) -> Table:
    start = text[:_START_CHARACTERS].lstrip()
    if _BOOKS_START.match(start):
        return read_books(text, name)
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(start):
        return read_json(text, name)
    top = [line for line in start.splitlines()[:HEADER_SEARCH_ROWS] if line.strip()] or [""]
    has_header = named_in_line(top[0], options) or any(named_in_line(t, options) > 1 for t in top)
    is_table = suffix in _TABLE_SUFFIXES or has_header
    if FASTTEXT_LABEL.match(start) or (not is_table and FASTTEXT_LABEL.search(start)):
        return read_fasttext(text, name)
    # A line or two of prose may well all hold a comma.
    delimiters = DELIMITERS if len(top) > 2 else "\t|"
    is_split = any(all(delimiter in line for line in top) for delimiter in delimiters)
    if labelled or is_table or (options.no_header and is_split):
        return read_delimited(text, name, options)
    return read_plain_lines(text, name)
