"""Brings the labels of all rows into one tree, with one spelling for each node."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping

from taxotune.datasets import label_cells
from taxotune.datasets.columns import Columns
from taxotune.datasets.formats.table import Table, brief, counted
from taxotune.datasets.label_map import LabelMap
from taxotune.datasets.limits import check_taxonomy_depth, check_taxonomy_size
from taxotune.datasets.options import DataOptions
from taxotune.datasets.rows import Row
from taxotune.datasets.spelling import label_key
from taxotune.datasets.taxonomy import LabelPath, Taxonomy, caseless, with_ancestors
from taxotune.datasets.tree_index import HierarchyIndex


class LabelReader:
    """Parses each distinct set of label cells once, and holds the tree to its limits."""

    def __init__(
        self,
        table: Table,
        columns: Columns,
        options: DataOptions,
        complete: Callable[[LabelPath], LabelPath] | None,
    ) -> None:
        """`complete` gives a label's path in the hierarchy, if there is one."""
        self._table = table
        self._columns = columns
        self._options = options
        self._positions = columns.label + columns.levels + columns.one_hot
        self._names = [table.columns[position] for position in self._positions]
        self._complete = complete
        self._parsed: dict[tuple[str, ...], tuple[LabelPath, ...] | None] = {}
        self._nodes: set[LabelPath] = set()

    def read(self, record: list[str], number: int) -> tuple[LabelPath, ...] | None:
        cells = tuple([record[position] for position in self._positions])
        if cells not in self._parsed:
            with self._table.at(number):
                paths = self._parse(cells)
            place = self._table.place(number)
            for path in paths or ():
                check_taxonomy_depth(len(path), place)
                self._nodes |= with_ancestors([caseless(path)])
                check_taxonomy_size(len(self._nodes), place)
            self._parsed[cells] = None if paths is None else tuple(paths)
        return self._parsed[cells]

    def _parse(self, cells: tuple[str, ...]) -> list[LabelPath] | None:
        if self._columns.levels:
            paths = label_cells.from_level_cells(cells, self._names)
        elif self._columns.one_hot:
            paths = label_cells.from_one_hot_cells(cells, self._names, self._options)
        else:
            slots = [label_cells.from_label_cell(cell, self._options) for cell in cells]
            filled = [own for own in slots if own is not None]
            paths = [path for own in filled for path in own] if filled else None
        return list(map(self._complete, paths)) if paths and self._complete else paths


def completing(hierarchy: Taxonomy, label_map: LabelMap) -> Callable[[LabelPath], LabelPath]:
    """To a label's mapped path. The file and the hierarchy may each have old names or new ones."""
    new = HierarchyIndex(label_map.applied_to(hierarchy))
    if not label_map:
        return new.complete
    old = HierarchyIndex(hierarchy.extended(source for source, _ in label_map.rules))
    return lambda path: new.complete(label_map(old.find(path) or path))


def unify_spellings(
    counts: Mapping[LabelPath, int], hierarchy: Taxonomy | None, known: Taxonomy | None
) -> tuple[dict[LabelPath, LabelPath], list[str]]:
    """Each path in the hierarchy's spelling, or else the commonest, and notes on what changed."""

    def key_of(path: LabelPath) -> LabelPath:
        return caseless(path) if hierarchy else tuple(map(label_key, path))

    votes: defaultdict[LabelPath, Counter[str]] = defaultdict(Counter)
    for path, count in counts.items():
        for node in with_ancestors([path]):
            votes[key_of(node)][node[-1]] += count
    # The shortest comes first, so that 1 wins over 1.0.
    chosen = {
        key: min(names, key=lambda name: (len(name.casefold()), -names[name], name))
        for key, names in votes.items()
    }
    # Letter case never matters to a model, but it may know 1.0 as 1.
    for node in known.nodes if known else ():
        if chosen.get(key_of(node), node[-1]).casefold() != node[-1].casefold():
            chosen[key_of(node)] = node[-1]
    chosen |= {key_of(node): node[-1] for node in (hierarchy.nodes if hierarchy else ())}
    respelt = {
        path: tuple(chosen[key_of(path[:depth])] for depth in range(1, len(path) + 1))
        for path in counts
    }
    changes = sorted({(n, chosen[key]) for key in votes for n in votes[key] if n != chosen[key]})
    if not changes:
        return respelt, []
    examples = ", ".join(f"{brief(old)} as {brief(new)}" for old, new in changes[:5])
    merged = counted(len(changes), "label spelling")
    is_case = all(old.casefold() == new.casefold() for old, new in changes)
    cause = "letter case" if is_case else "letter case or a closing .0"
    return respelt, [f"Merged {merged} that only {cause} sets apart: read {examples}."]


def deepest(paths: Iterable[LabelPath]) -> tuple[LabelPath, ...]:
    unique = set(paths)
    return tuple(sorted(unique - with_ancestors(path[:-1] for path in unique)))


def with_new_labels(rows: list[Row], new_path: Callable[[LabelPath], LabelPath]) -> list[Row]:
    final = {paths: deepest(map(new_path, paths)) for paths in {row.labels for row in rows}}
    return [row._replace(labels=final[row.labels]) for row in rows]
