"""Hierarchy files: SKOS, a table with a header, or on each line a path or a parent and a child."""

import csv
import re
from itertools import takewhile

from taxotune.datasets.concepts import Hierarchy
from taxotune.datasets.formats.delimited import DELIMITERS
from taxotune.datasets.formats.detection import read_table
from taxotune.datasets.formats.files import (
    ZIP_MAGIC,
    FilePath,
    lines_of,
    numbered_lines,
    read_bytes,
    read_text,
)
from taxotune.datasets.formats.grid import HEADER_SEARCH_ROWS
from taxotune.datasets.formats.table import brief
from taxotune.datasets.hierarchy_tables import concepts_in
from taxotune.datasets.label_cells import split_path
from taxotune.datasets.limits import check_taxonomy_depth, check_taxonomy_size
from taxotune.datasets.options import DataOptions
from taxotune.datasets.skos import is_skos, read_skos
from taxotune.datasets.spelling import tidy
from taxotune.datasets.taxonomy import LabelPath, Taxonomy, with_ancestors
from taxotune.errors import InputError

Line = tuple[int, str]
_JSON = re.compile(rb'\s*(\[\s*)?\{\s*"')
_START = 10_000
# Google numbers its paths as "12 - a > b", and Shopify as "gid://... : a > b".
_ID = re.compile(r"^\s*(\d+ - |\S+ +: |[^\t]+\t(?=\S))")


def read_hierarchy(path: FilePath, options: DataOptions, in_use: str = "") -> Hierarchy:
    """`in_use` holds the data's labels. It tells ids from names, and a label from a title."""
    data, suffix = read_bytes(path)
    if data.startswith(ZIP_MAGIC) or suffix in (".json", ".jsonl") or _JSON.match(data):
        table = read_table(path, DataOptions(no_header=True), labelled=True)
        concepts = concepts_in([(0, table.columns), *table.records], str(path), options)
        if concepts is None:
            raise InputError(f"{path} needs columns such as id, parent and name, or Tier 1 and on.")
        return Hierarchy.of(concepts, str(path), in_use)
    text = read_text(path, options.encoding)
    if is_skos(text, suffix):
        return Hierarchy.of(read_skos(text, str(path), in_use), str(path), in_use)
    for delimiter in filter(text[:_START].__contains__, DELIMITERS):
        rows = enumerate(csv.reader(lines_of(text), delimiter=delimiter), 1)
        try:
            concepts = concepts_in(rows, str(path), options)
        except csv.Error as error:
            raise InputError(f"{path} is no readable table ({error}). Save it again.") from None
        if concepts is not None:
            return Hierarchy.of(concepts, str(path), in_use)
    return Hierarchy(_from_lines(text, path, options, in_use))


def _from_lines(text: str, path: FilePath, options: DataOptions, in_use: str) -> Taxonomy:
    lines = [(n, line) for n, line in numbered_lines(text) if not _is_comment(line)]
    lines = _without_title(_with_tabs(lines), in_use.casefold(), options)
    lines = [(number, line) for number, line in lines if line.strip()]
    paths = [line for _, line in lines if len(split_path(_cells(line)[-1], options)) > 1]
    pairs = [line for _, line in lines if len(_cells(line)) > 1]
    if paths and len(paths) * 2 >= len(pairs):
        return _from_paths(lines, path, options)
    return _from_pairs(lines, path)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("# ") or (line.startswith("#") and not set("\t>") & set(line))


def _with_tabs(lines: list[Line]) -> list[Line]:
    """Pairs that a spreadsheet saved with semicolons or commas."""
    filled = [line for _, line in lines if line.strip()]
    if any("\t" in line or ">" in line for line in filled):
        return lines
    for delimiter in ";,":
        if sum(delimiter in line for line in filled) > len(filled) / 2:
            return [(n, "\t".join(*csv.reader([line], delimiter=delimiter))) for n, line in lines]
    return lines


def _cells(line: str) -> list[str]:
    return [_unquoted(name) for name in line.split("\t") if name.strip()] or [""]


def _unquoted(name: str) -> str:
    name = tidy(name)
    is_quoted = len(name) > 2 and name[0] == name[-1] == '"'
    return tidy(name[1:-1].replace('""', '"')) if is_quoted else name


def _without_title(lines: list[Line], in_use: str, options: DataOptions) -> list[Line]:
    def is_lone(line: Line) -> bool:
        return len(_cells(line[1])) == len(split_path(line[1], options)) == 1

    top = list(takewhile(is_lone, lines[:HEADER_SEARCH_ROWS]))
    below = "\n".join(line for _, line in lines[len(top) :]).casefold()
    for index, (_, line) in enumerate(top):
        name = _ID.sub("", _cells(line)[0]).casefold()
        is_set_apart = any(not later.strip() for _, later in top[index + 1 :])
        looks_like_title = " " in name or is_set_apart or ("\t" in below and "\t" not in line)
        if name and (name in in_use or name in below or not looks_like_title):
            return lines[index:]
    return lines[len(top) :]


def _from_paths(lines: list[Line], path: FilePath, options: DataOptions) -> Taxonomy:
    has_ids = all(_ID.match(line) for _, line in lines)
    # In "1 - Food > 11 - Bread" the numbers are part of the names.
    has_ids = has_ids and not any(_ID.match(line.partition(">")[2]) for _, line in lines)
    nodes: set[LabelPath] = set()
    for number, line in lines:
        place = f"{path}, line {number}"
        node = split_path(_unquoted(_ID.sub("", line) if has_ids else line), options)
        check_taxonomy_depth(len(node), place)
        nodes |= with_ancestors([node])
        check_taxonomy_size(len(nodes), place)
    return Taxonomy.from_paths(nodes)


def _from_pairs(lines: list[Line], path: FilePath) -> Taxonomy:
    """A name and a tab alone on a line are a label at the top with no children."""
    spellings: dict[str, str] = {}
    parents: dict[str, str] = {}
    line_of: dict[str, int] = {}
    for number, line in lines:
        place = f"{path}, line {number}"
        names = _cells(line)
        keys = [name.casefold() for name in names]
        if len(names) > 2 or "\t" not in line:
            raise InputError(
                f"{place}: write a parent, a tab and one child, or a path (a > b) on every line, "
                f"not {brief(line)}."
            )
        for key, name in zip(keys, names, strict=True):
            spellings.setdefault(key, name)
        check_taxonomy_size(len(spellings), place)
        if len(names) < 2:
            continue
        parent, child = keys
        if child in _ancestry(parent, parents, place):
            raise InputError(
                f"{place}: {brief(names[1])} under {brief(names[0])} makes a cycle. "
                "Remove one of its lines."
            )
        if parents.setdefault(child, parent) != parent:
            raise InputError(
                f"{place}: {brief(names[1])} has two parents, {brief(names[0])} here and "
                f"{brief(spellings[parents[child]])} on line {line_of[child]}. Keep one, or "
                "write the labels as paths (a > b) and leave out --hierarchy."
            )
        line_of.setdefault(child, number)
    if not parents:
        raise InputError(
            f"{path} holds no pairs or paths. Write a parent, a tab and a child on each line, or "
            "a path such as a > b."
        )
    ancestries = (_ancestry(key, parents, f"{path}, line {line_of.get(key)}") for key in spellings)
    return Taxonomy.from_paths(tuple(spellings[key] for key in keys) for keys in ancestries)


def _ancestry(key: str, parents: dict[str, str], place: str) -> LabelPath:
    keys = [key]
    while keys[-1] in parents:
        keys.append(parents[keys[-1]])
        check_taxonomy_depth(len(keys), place)
    return tuple(reversed(keys))
