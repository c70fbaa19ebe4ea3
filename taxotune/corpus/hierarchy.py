"""Hierarchy files: a parent, a tab and a child on each line."""

from taxotune.corpus.formats.files import FilePath, numbered_lines, read_text
from taxotune.corpus.formats.table import brief
from taxotune.corpus.limits import check_taxonomy_depth, check_taxonomy_size
from taxotune.corpus.spelling import tidy
from taxotune.corpus.taxonomy import LabelPath, Taxonomy
from taxotune.errors import InputError


def read_hierarchy(path: FilePath) -> Taxonomy:
    """A name and a tab alone on a line are a label at the top with no children."""
    spellings: dict[str, str] = {}
    parents: dict[str, str] = {}
    lines: dict[str, int] = {}
    for number, line in numbered_lines(read_text(path)):
        place = f"{path}, line {number}"
        names = [_unquoted(name) for name in line.split("\t") if name.strip()]
        keys = [name.casefold() for name in names]
        if len(names) > 2 or (names and "\t" not in line):
            raise InputError(f"{place}: write a parent, a tab and one child, not {brief(line)}.")
        if keys == ["parent", "child"] and not parents:
            continue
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
                f"{brief(spellings[parents[child]])} on line {lines[child]}. Keep one, or "
                "write the labels as paths (a > b) and leave out --hierarchy."
            )
        lines.setdefault(child, number)
    if not parents:
        raise InputError(f"{path} holds no pairs. Write a parent, a tab and a child on each line.")
    ancestries = (_ancestry(key, parents, f"{path}, line {lines.get(key)}") for key in spellings)
    return Taxonomy.from_paths(tuple(spellings[key] for key in keys) for keys in ancestries)


def _unquoted(name: str) -> str:
    name = tidy(name)
    is_quoted = len(name) > 2 and name[0] == name[-1] == '"'
    return tidy(name[1:-1].replace('""', '"')) if is_quoted else name


def _ancestry(key: str, parents: dict[str, str], place: str) -> LabelPath:
    keys = [key]
    while keys[-1] in parents:
        keys.append(parents[keys[-1]])
        check_taxonomy_depth(len(keys), place)
    return tuple(reversed(keys))
