"""Reads a large file as a series of small tables, in memory that does not grow with it."""

import io
import os
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain, count
from typing import IO, Any, TypeVar

from taxotune.datasets.formats import delimited
from taxotune.datasets.formats.detection import EncodingSample, Source, detect_format, read_table
from taxotune.datasets.formats.encodings import guess_notes, undecodable
from taxotune.datasets.formats.files import FilePath, opened
from taxotune.datasets.formats.frames import parquet_pieces
from taxotune.datasets.formats.grid import fit_to_columns, table_from_grid, usual_width
from taxotune.datasets.formats.json_records import read_json
from taxotune.datasets.formats.lines import read_fasttext, read_plain_lines
from taxotune.datasets.formats.objects import object_pieces
from taxotune.datasets.formats.table import Table
from taxotune.datasets.limits import MAX_UNPACKED_BYTES, check_unpacked_size
from taxotune.datasets.options import DataOptions

T = TypeVar("T")
_BLOCK_BYTES = 1 << 20
_ROWS_IN_A_PIECE = 2000
_OBJECTS_BY_LINE = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")


def read_pieces(source: Source, options: DataOptions) -> Iterator[Table]:
    """The rows that `read_table` gives for predicting. Every piece has the same columns."""
    if not isinstance(source, str | os.PathLike):
        yield from object_pieces(source, options)
        return
    pieces = _pieces(str(source), options) if _is_large_file(source) else iter(())
    yield next(pieces, None) or read_table(source, options, labelled=False)
    yield from pieces


def _is_large_file(source: FilePath) -> bool:
    if not os.path.isfile(os.path.expanduser(source)):
        return False
    with opened(source) as (stream, _):
        return len(stream.read(_BLOCK_BYTES + 1)) > _BLOCK_BYTES


def _pieces(name: str, options: DataOptions) -> Iterator[Table]:
    """None at all for what can only be read whole: a workbook, books, or one JSON document."""
    with opened(name) as (stream, suffix):
        head = _next_block(stream)
        sample = _encoding_sample(head, stream)
        found = detect_format(head, name, suffix, options, labelled=False, sample=sample)
        if found.kind == "parquet":
            yield from parquet_pieces(stream, name, _ROWS_IN_A_PIECE)
            return
    if found.kind not in _READERS:
        return
    notes = guess_notes(found.encoding, options.encoding)
    for table in _READERS[found.kind](_TextFile(name, found.encoding, found.text), options):
        yield replace(table, notes=table.notes + notes)
        notes = []


def _next_block(stream: IO[bytes]) -> bytes:
    return stream.read(_BLOCK_BYTES) + stream.readline(_BLOCK_BYTES)


def _encoding_sample(head: bytes, stream: IO[bytes]) -> EncodingSample:
    """ASCII is the same in most encodings, so the first block with anything else decides."""
    if b"\0" in head:
        # Zero bytes mean UTF-16 or UTF-32, where this cut falls between characters.
        return EncodingSample(head[:_BLOCK_BYTES], 1)
    first_line = 1
    for block in chain([head], iter(lambda: _next_block(stream), b"")):
        if not block.isascii():
            break
        first_line += block.count(b"\n")
    return EncodingSample(block, first_line)


@dataclass(frozen=True)
class _TextFile:
    name: str
    encoding: str
    start: str

    def lines(self) -> Iterator[str]:
        with opened(self.name) as (stream, _):
            text = io.TextIOWrapper(stream, self.encoding, "surrogateescape", newline="")
            for number in count(1):
                try:
                    line = text.readline(MAX_UNPACKED_BYTES + 1)
                    # This fails on a byte that was escaped.
                    check_unpacked_size(len(line.encode()), self.name)
                except UnicodeError:
                    raise undecodable(self.name, number, self.encoding) from None
                if not line:
                    return
                yield line.lstrip("\ufeff")

    def passages(self) -> Iterator[tuple[str, str, int]]:
        """A reader's arguments: some whole lines, the name, and the first line's number."""
        first_line = 1
        for lines in _grouped(self.lines(), lambda line: line.strip("\r\n")):
            yield "".join(lines), self.name, first_line
            first_line += len(lines)


def _grouped(items: Iterable[T], is_filled: Callable[[T], Any]) -> Iterator[list[T]]:
    """Readers drop the blank lines at a file's end, so only the last group may end in one."""
    group: list[T] = []
    for item in items:
        group.append(item)
        if len(group) >= _ROWS_IN_A_PIECE and is_filled(item):
            yield group
            group = []
    while group and not is_filled(group[-1]):
        group.pop()
    if group:
        yield group


def _delimited(file: _TextFile, options: DataOptions) -> Iterator[Table]:
    table, records = delimited.open_delimited(file.start, file.lines(), file.name, options)
    width = 0
    if options.no_header:
        # It takes a pass over all records to know how many columns there are.
        width = usual_width(records)
        _, records = delimited.open_delimited(file.start, file.lines(), file.name, options)
    for group in _grouped(records, lambda record: record[1]):
        if table.columns:
            table = fit_to_columns(replace(table, records=group, notes=[], flagged={}), options)
        else:
            table = table_from_grid(replace(table, records=group), options, width)
        yield table


def _json_lines(file: _TextFile, _: DataOptions) -> Iterator[Table]:
    if not _OBJECTS_BY_LINE.match(file.start):
        return
    # A key may first appear on the last line, so the columns take a pass of their own.
    columns: list[str] = []
    for passage in file.passages():
        columns = read_json(*passage, columns).columns
    yield from (read_json(*passage, columns) for passage in file.passages())


_READERS: dict[str, Callable[[_TextFile, DataOptions], Iterable[Table]]] = {
    "csv": _delimited,
    "json": _json_lines,
    "fasttext": lambda file, _: (read_fasttext(*passage) for passage in file.passages()),
    "lines": lambda file, _: (read_plain_lines(*passage) for passage in file.passages()),
}
