"""What the label cells of one row say. `None` stands for cells that are empty."""

import ast
import json
import re
import warnings
from collections.abc import Sequence
from typing import Any

from taxotune.corpus.formats.json_records import DECODER
from taxotune.corpus.formats.table import as_text, brief
from taxotune.corpus.limits import MAX_TEXT_CHARACTERS
from taxotune.corpus.options import DataOptions
from taxotune.corpus.rows import Span
from taxotune.corpus.spelling import tidy
from taxotune.corpus.taxonomy import LabelPath
from taxotune.errors import InputError

_LIST_START = re.compile(
    r"""\[\s*+(\]$|[\["']|-?[0-9.]++\s*+\]$|[^\],]*+,.*\]$)|[({]\s*["']""", re.DOTALL
)
_QUOTED = re.compile(r"""('(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?)(\s+(?=['"]))?""")
_YES = re.compile(r"\+?1([.,]0*)?(e\+?0+)?|true|yes|y|x|wahr")
_NO = re.compile(r"[+-]?0([.,]0*)?(e\+?0+)?|false|no|n|falsch|")


def from_label_cell(cell: str, options: DataOptions) -> list[LabelPath] | None:
    cell = cell.strip()
    if _LIST_START.match(cell):
        paths = [_list_item(item, options) for item in _parse_list(cell)]
        return [path for path in paths if path]
    names = cell.split(options.label_separator) if options.label_separator else [cell]
    return [split_path(name, options) for name in names if name.strip()] or None


def from_level_cells(cells: Sequence[str], columns: Sequence[str]) -> list[LabelPath] | None:
    names = list(map(tidy, cells))
    while names and not names[-1]:
        names.pop()
    if "" in names:
        empty, filled = columns[names.index("")], columns[len(names) - 1]
        raise InputError(f"{empty!r} is empty but {filled!r} is not. Fill in every level above it.")
    return [tuple(names)] if names else None


def from_one_hot_cells(
    cells: Sequence[str], columns: Sequence[str], options: DataOptions
) -> list[LabelPath] | None:
    paths = []
    for cell, column in zip(cells, columns, strict=True):
        mark = cell.strip().lower()
        if _YES.fullmatch(mark):
            paths.append(split_path(column, options))
        elif not _NO.fullmatch(mark):
            raise InputError(f"{column!r} holds {brief(cell)}. Write 0 or 1, or narrow --one-hot.")
    return paths if "".join(cells).strip() else None


def split_path(label: str, options: DataOptions) -> LabelPath:
    names = tuple(map(tidy, label.split(options.path_separator))) if options.path_separator else ()
    # With nothing on one side, as in ">50K" or "<unk>", the separator is part of the name.
    return names if names and all(names) else (tidy(label),)


def _list_item(item: Any, options: DataOptions) -> LabelPath:
    if isinstance(item, list) and all(isinstance(name, str) and name.strip() for name in item):
        return tuple(map(tidy, item))
    if isinstance(item, list | dict):
        raise InputError(f"{brief(as_text(item))} is no label. List names, or paths of names.")
    return split_path(as_text(item), options) if as_text(item).strip() else ()


def _parse_list(cell: str) -> list[Any]:
    try:
        try:
            items = DECODER.decode(cell)
        except json.JSONDecodeError:
            items = _parse_python(cell[:MAX_TEXT_CHARACTERS])
    # Python's parser raises MemoryError for deep nesting.
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        items = None
    if not isinstance(items, list):
        raise InputError(f'{brief(cell)} is not a valid list. Write it like ["a", "b"].')
    return items


def _parse_python(cell: str) -> Any:
    # NumPy prints arrays without commas, and Python would join the neighbouring strings.
    source = _QUOTED.sub(lambda quoted: quoted[1] + ("," if quoted[2] else ""), cell)
    lines = source.encode().splitlines()

    def value(node: ast.expr) -> Any:
        if isinstance(node, ast.List | ast.Tuple | ast.Set):
            return [value(item) for item in node.elts]
        literal = ast.literal_eval(node)
        if isinstance(literal, float):
            return lines[node.lineno - 1][node.col_offset : node.end_col_offset].decode()
        return as_text(literal)

    with warnings.catch_warnings(action="ignore"):
        return value(ast.parse(source, mode="eval").body)


def parse_rationale(cell: str, text: str) -> tuple[Span, ...] | None:
    if not cell.strip():
        return None
    try:
        spans = tuple(
            (int(start), int(end)) for start, end in map(_pair, _parse_list(cell.strip()))
        )
    except (ValueError, TypeError):
        raise InputError(
            f"the rationale {brief(cell)} is not a list of spans. Write it like [[0, 4], [9, 15]]."
        ) from None
    for start, end in spans:
        if not 0 <= start <= end <= len(text):
            raise InputError(
                f"the rationale span [{start}, {end}] does not fit a text of {len(text)} "
                "characters. Count characters from 0, with the end left out."
            )
    return spans


def _pair(item: Any) -> list[Any]:
    return item if isinstance(item, list) else []
