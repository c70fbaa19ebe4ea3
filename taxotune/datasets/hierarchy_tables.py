"""A taxonomy as a table, read by its header: paths, tiers, or each label with its parent."""

import re
from collections.abc import Iterable, Iterator
from itertools import islice

from taxotune.datasets.concepts import Concept, Concepts
from taxotune.datasets.formats.grid import HEADER_SEARCH_ROWS
from taxotune.datasets.formats.table import NumberedCells, brief
from taxotune.datasets.label_cells import split_path
from taxotune.datasets.limits import check_taxonomy_size
from taxotune.datasets.options import DataOptions
from taxotune.datasets.spelling import tidy
from taxotune.errors import InputError

# The first that fits a column's name counts.
_ROLES = {
    "tier": r"(\w+ )?(tier|level|lvl|l) ?\d+|(sub ?)+category",
    "parent": r"(parent|broader)( \w+){0,2}|parentid",
    "path": r"(\w+ )?(path|breadcrumb)s?",
    "id": r"(\w+ )?(id|code|uri)",
    "name": r"(child|narrower)( \w+)?|(\w+ )?(name|label|title|term)|category|topic",
    "description": r"(\w+ )?(description|definition)",
}
_NO_PARENT = {"", "0", "-1", "-", "null", "none", "nan", "root"}
Record = tuple[str, dict[str, list[str]]]
"""Its place, and its cells by role."""


def concepts_in(rows: Iterable[NumberedCells], name: str, options: DataOptions) -> Concepts | None:
    """`None` where no row near the top is such a header."""
    rows = iter(rows)
    for _, header in islice(rows, HEADER_SEARCH_ROWS):
        roles = _roles(header)
        records = _records(rows, header, roles, name)
        if len(roles["tier"]) > 1 or (roles["path"] and len(header) > 1):
            return _from_paths(records, options)
        if roles["parent"] and (roles["id"] or roles["name"]):
            return _from_parents(list(records))
    return None


def _roles(header: list[str]) -> dict[str, list[int]]:
    roles: dict[str, list[int]] = {role: [] for role in _ROLES}
    names = [re.sub(r"[\s_-]+", " ", cell).strip().casefold() for cell in header]
    for position, name in enumerate(names):
        if role := next((r for r, pattern in _ROLES.items() if re.fullmatch(pattern, name)), None):
            roles[role].append(position)
    roles["tier"].sort(key=lambda at: int(re.sub(r"\D", "", names[at]) or names[at].count("sub")))
    if "category" in names and any(name.startswith("sub") for name in names):
        roles["tier"].insert(0, names.index("category"))
    if len(roles["tier"]) < 2:
        roles["tier"] = []
    roles["parent"].sort(key=lambda position: not names[position].endswith(("id", "code", "uri")))
    return roles


def _records(
    rows: Iterable[NumberedCells], header: list[str], roles: dict[str, list[int]], name: str
) -> Iterator[Record]:
    for count, (number, cells) in enumerate(rows):
        check_taxonomy_size(count, name)
        if "".join(cells).strip() and cells != header:
            filled = list(map(tidy, cells)) + [""] * len(header)
            yield (
                f"{name}, line {number}",
                {r: [filled[at] for at in own] or [""] for r, own in roles.items()},
            )


def _from_paths(records: Iterable[Record], options: DataOptions) -> Concepts:
    concepts = Concepts()
    path: tuple[str, ...] = ()
    for place, cells in records:
        tiers = cells["tier"]
        if cells["path"][0]:
            path = split_path(cells["path"][0], options)
        elif depth := max((at for at, tier in enumerate(tiers, 1) if tier), default=0):
            # An outline leaves blank what the row above has.
            start = next(at for at, tier in enumerate(tiers) if tier)
            path = (*path[:start], *tiers[start:depth])
            if len(path) < depth or "" in path:
                raise InputError(f"{place}: a tier is empty above {brief(path[-1])}. Fill it in.")
        else:
            continue
        key = cells["id"][0]
        concepts[f" {place}" if key in concepts or not key else key] = Concept(
            path, description=cells["description"][0]
        )
    return concepts


def _from_parents(records: list[Record]) -> Concepts:
    """A parent is given by its id or, failing that, by its name."""
    concepts = Concepts()
    by_name: dict[str, str] = {}
    spelt: dict[str, str] = {}
    links = []
    for place, cells in records:
        own, name, parent = (cells[role][0] for role in ("id", "name", "parent"))
        if not (own or name):
            # A parent alone is a label at the top.
            name, parent = parent, ""
        key = own or f" {name.casefold()}"
        spelt.setdefault(parent.casefold(), parent)
        name = name if own else spelt.setdefault(name.casefold(), name)
        concepts.setdefault(key, Concept((name or own,), description=cells["description"][0]))
        by_name.setdefault((name or own).casefold(), key)
        links.append((place, key, parent))
    has_ids = any(key[0] != " " for key in concepts)
    for place, key, parent in links:
        found = parent if parent in concepts else by_name.get(parent.casefold())
        if found is None and parent.casefold() in _NO_PARENT:
            continue
        if found is None and has_ids and parent.isdigit():
            raise InputError(f"{place}: no row has the id {brief(parent)}, its parent. Add it.")
        if found is None:
            found = by_name[parent.casefold()] = f" {parent.casefold()}"
            concepts[found] = Concept((parent,))
        if concepts[key].parents - {found} and not has_ids:
            # Without ids, it may as well be two labels of one name.
            raise InputError(
                f"{place}: {brief(concepts[key].path[0])} has two parents. Keep one, or write the "
                "labels as paths (a > b) and leave out --hierarchy."
            )
        concepts[key].parents |= {found} - {key}
    return concepts
