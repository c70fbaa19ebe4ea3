"""Tells the format of a source, mostly by its content, and reads it into a table."""

import os
import re
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

from taxotune.datasets.formats.data_folders import are_data_files, read_data_files
from taxotune.datasets.formats.delimited import DELIMITERS, named_in_line, read_delimited
from taxotune.datasets.formats.encodings import decode, decode_start, encoding_of, guess_notes
from taxotune.datasets.formats.files import ZIP_MAGIC, read_bytes
from taxotune.datasets.formats.folders import files_in, read_folder
from taxotune.datasets.formats.frames import read_parquet
from taxotune.datasets.formats.germeval import read_books
from taxotune.datasets.formats.grid import HEADER_SEARCH_ROWS
from taxotune.datasets.formats.json_records import read_json
from taxotune.datasets.formats.lines import FASTTEXT_LABEL, read_fasttext, read_plain_lines
from taxotune.datasets.formats.objects import read_object
from taxotune.datasets.formats.rasa import NLU_KEY, read_rasa
from taxotune.datasets.formats.table import Table, brief, empty_file
from taxotune.datasets.options import DataOptions
from taxotune.errors import InputError

Source: TypeAlias = str | os.PathLike[str] | Any
"""A path, or data in Python: any library's table, a dict of columns, or a list of dicts."""

_PARQUET_MAGIC = b"PAR1"
_START_CHARACTERS = 10_000
_JSON_START = re.compile(r'\s*(\[\s*)?\{\s*"')
_BOOKS_START = re.compile(r"\s*(<[^<>]*>\s*)*<book[\s>]")
_SPACED_DELIMITER = re.compile(r"[,;|] ")
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".psv")
_READERS: dict[str, Callable[[str, str], Table]] = {
    "germeval": read_books,
    "rasa": read_rasa,
    "fasttext": read_fasttext,
    "lines": read_plain_lines,
}


class EncodingSample(NamedTuple):
    """The part of a large file that decides its encoding."""

    data: bytes
    first_line: int


class FileFormat(NamedTuple):
    kind: str | None
    """`None` for a blank file, and for the start of a file that only the whole can decide."""
    encoding: str = ""
    text: str = ""
    """The bytes that were looked at, decoded. Empty for a binary format."""


def read_table(source: Source, options: DataOptions, *, labelled: bool) -> Table:
    if not isinstance(source, str | os.PathLike):
        return read_object(source, options)
    if os.path.isdir(os.path.expanduser(source)):
        files = files_in(source)
        if are_data_files(files):
            return read_data_files(source, files, options, partial(read_table, labelled=labelled))
        return read_folder(source, files, options, labelled=labelled)
    name = str(source)
    data, suffix = read_bytes(source)
    kind, encoding, text = detect_format(data, name, suffix, options, labelled=labelled)
    if kind is None:
        raise empty_file(name)
    if kind == "parquet":
        return read_parquet(data, name)
    if kind == "excel":
        from taxotune.datasets.formats.excel import read_excel

        return read_excel(data, name, options, labelled=labelled)
    is_ascii = data.isascii() and b"\0" not in data
    del data
    if kind == "csv":
        table = read_delimited(text, name, options)
    elif kind == "json":
        table = read_json(text, name, wanted=[*options.text, *options.labels, *options.levels])
    else:
        table = _READERS[kind](text, name)
    table.read_as["encoding"] = "ascii" if is_ascii else encoding
    table.notes += guess_notes(encoding, options.encoding)
    return table


def detect_format(
    data: bytes,
    name: str,
    suffix: str,
    options: DataOptions,
    *,
    labelled: bool,
    sample: EncodingSample | None = None,
) -> FileFormat:
    """`data` is the whole file or, with a `sample`, the start of one that is read in pieces."""
    if data.startswith(_PARQUET_MAGIC):
        if suffix == ".parquet":
            return FileFormat("parquet")
        # A text may begin so too, so the end of the file decides.
        if sample is not None:
            return FileFormat(None)
        if data.endswith(_PARQUET_MAGIC):
            return FileFormat("parquet")
    if data.startswith(ZIP_MAGIC):
        return FileFormat("excel")
    if sample is None:
        encoding = encoding_of(data, name, options.encoding)
        text = decode(data, name, encoding)
    else:
        encoding = encoding_of(sample.data, name, options.encoding, sample.first_line)
        text = decode_start(data, name, encoding)
    if not text or text.isspace():
        return FileFormat(None)
    kind = _text_format(text, name, suffix, options, labelled=labelled)
    return FileFormat(kind, str(encoding), text)


def _text_format(text: str, name: str, suffix: str, options: DataOptions, *, labelled: bool) -> str:
    start = text[:_START_CHARACTERS].lstrip()
    if _BOOKS_START.match(start):
        return "germeval"
    if suffix in (".json", ".jsonl", ".ndjson") or _JSON_START.match(start):
        return "json"
    is_nlu = suffix not in _TABLE_SUFFIXES and "- intent:" in start and NLU_KEY.search(start)
    if is_nlu or suffix in (".yml", ".yaml"):
        return "rasa"
    top = [line for line in start.splitlines()[:HEADER_SEARCH_ROWS] if line.strip()] or [""]
    is_table = suffix in _TABLE_SUFFIXES or _has_header(top, name, options, labelled=labelled)
    if FASTTEXT_LABEL.match(start) or (not is_table and FASTTEXT_LABEL.search(start)):
        return "fasttext"
    # A line or two of prose may well all hold a comma.
    delimiters = DELIMITERS if len(top) > 2 else "\t|"
    is_split = any(all(delimiter in line for line in top) for delimiter in delimiters)
    return "csv" if labelled or is_table or (options.no_header and is_split) else "lines"


def _has_header(top: list[str], name: str, options: DataOptions, *, labelled: bool) -> bool:
    """`top` holds the first lines of a file that may as well have a text on each."""
    named = (n for n, line in enumerate(top) if named_in_line(line, options) > (1 if n else 0))
    place = next(named, None)
    if place is None:
        return False
    spaced = _SPACED_DELIMITER.search(top[place])
    delimiter = spaced[0].strip() if spaced else max(DELIMITERS, key=top[place].count)
    widths = [line.count(delimiter) for line in top[place:]]
    is_ragged = min(widths) < widths[0]
    # In quotes, a cell may run over several lines.
    if labelled or not (spaced or (is_ragged and '"' not in "".join(top))):
        return True
    if options.delimiter is not None:
        return options.delimiter.lower() not in ("", "none")
    # "call, text, or email me" names the column text, and is prose.
    if spaced and is_ragged:
        return False
    raise InputError(
        f"{name} begins with {brief(top[place])}, which may be a header or a text. For a table, "
        f"pass --delimiter '{delimiter}'. For a text on each line, pass --delimiter none."
    )
