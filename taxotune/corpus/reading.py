"""Reads any source: labelled rows to train or evaluate on, or every row to predict."""

import os
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from taxotune.corpus import label_cells
from taxotune.corpus.columns import Columns, find_columns
from taxotune.corpus.formats.detection import Source, read_table
from taxotune.corpus.formats.pieces import read_pieces
from taxotune.corpus.formats.table import Table, brief
from taxotune.corpus.formulas import remove_guards
from taxotune.corpus.hierarchy import read_hierarchy
from taxotune.corpus.label_sets import HierarchyIndex, deepest, unify_case
from taxotune.corpus.limits import check_taxonomy_depth, check_taxonomy_size, check_text_length
from taxotune.corpus.options import DataOptions
from taxotune.corpus.rows import TEXT_JOINER, Corpus, Row
from taxotune.corpus.taxonomy import LabelPath, Taxonomy, caseless, with_ancestors
from taxotune.errors import InputError

__all__ = ["Inputs", "Source", "corpus_from_table", "read_corpus", "read_inputs", "stream_inputs"]

_LIKE_A_PATH = re.compile(r"[\w./\\~:-]{1,200}\.\w{1,7}")


@dataclass(frozen=True)
class Inputs:
    rows: list[Row]
    """Every record in order, without labels."""
    columns: list[str]
    cells: list[list[str]]
    """The user's own table, a list for each row."""
    notes: list[str]


def read_inputs(source: Source, options: DataOptions) -> Inputs:
    return _inputs(read_table(source, options, labelled=False), options)


def stream_inputs(source: Source, options: DataOptions) -> Iterator[Inputs]:
    """`read_inputs` in pieces, of which there is at least one."""
    _refuse_bare_text(source)
    position = 1
    for table in read_pieces(source, options):
        yield _inputs(table, options, position)
        position += len(table.records)


def _refuse_bare_text(source: Source) -> None:
    if not isinstance(source, str) or _LIKE_A_PATH.fullmatch(source):
        return
    if "\0" in source or not os.path.exists(os.path.expanduser(source)):
        raise InputError(
            f"Cannot read {brief(source)}: there is no such file. Check the path. "
            f"In Python, a text goes in a list: predict([{brief(source, 30)}])."
        )


def _inputs(table: Table, options: DataOptions, first_position: int = 1) -> Inputs:
    is_bare = table.read_as["format"] == "texts"
    columns = find_columns(table, DataOptions() if is_bare else options, labelled=False)
    rows = list(_unlabelled_rows(table, columns, first_position))
    if is_bare and options.metadata:
        rows = [row._replace(metadata=("",) * len(options.metadata)) for row in rows]
    return Inputs(rows, table.columns, [cells for _, cells in table.records], table.notes)


def read_corpus(
    source: Source, options: DataOptions, *, hierarchy: Taxonomy | None = None
) -> Corpus:
    """`hierarchy` stands in where the options name no hierarchy file."""
    return corpus_from_table(read_table(source, options, labelled=True), options, hierarchy)


def corpus_from_table(table: Table, options: DataOptions, hierarchy: Taxonomy | None) -> Corpus:
    if options.hierarchy is not None:
        hierarchy = read_hierarchy(options.hierarchy)
    remove_guards(table)
    columns = find_columns(table, options, labelled=True)
    labels = _LabelReader(table, columns, options, hierarchy)
    rows: list[Row] = []
    skipped: Counter[str] = Counter()
    for row, (number, cells) in zip(_unlabelled_rows(table, columns), table.records, strict=True):
        place = table.place(number)
        if cells == table.columns and not options.no_header:
            skipped["repeated header"] += 1
        elif not row.text.strip():
            skipped["no text"] += 1
        elif (paths := labels.read(cells, place)) is None:
            skipped["no label"] += 1
        else:
            rationale = None
            for position in columns.rationale:
                try:
                    rationale = label_cells.parse_rationale(cells[position], row.text)
                except InputError as error:
                    raise InputError(f"{place}: {error}") from None
            rows.append(row._replace(labels=paths, rationale=rationale))
    if not rows:
        reasons = "".join(f" ({reason}: {count:,})" for reason, count in skipped.items())
        raise InputError(
            f"{table.name} has no row with both a text and a label{reasons}. "
            "Give a labelled file, or check --text and --label."
        )
    respelt, notes = unify_case(Counter(path for row in rows for path in row.labels), hierarchy)
    final = {paths: deepest(map(respelt.__getitem__, paths)) for paths in {r.labels for r in rows}}
    rows = [row._replace(labels=final[row.labels]) for row in rows]
    return Corpus(rows, dict(skipped), table.notes + notes, hierarchy)


def _unlabelled_rows(table: Table, columns: Columns, first_position: int = 1) -> Iterator[Row]:
    for position, (number, cells) in enumerate(table.records, first_position):
        text = TEXT_JOINER.join([cells[column] for column in columns.text])
        check_text_length(len(text), table.place(number))
        metadata = tuple([cells[column] for column in columns.metadata])
        yield Row(text, metadata=metadata, position=position, place=table.place_within(number))


class _LabelReader:
    """Parses each distinct set of label cells once, and holds the tree to its limits."""

    def __init__(
        self, table: Table, columns: Columns, options: DataOptions, hierarchy: Taxonomy | None
    ) -> None:
        self._columns, self._options = columns, options
        self._positions = columns.label + columns.levels + columns.one_hot
        self._names = [table.columns[position] for position in self._positions]
        self._index = None if hierarchy is None else HierarchyIndex(hierarchy)
        self._parsed: dict[tuple[str, ...], tuple[LabelPath, ...] | None] = {}
        self._nodes: set[LabelPath] = set()

    def read(self, record: list[str], place: str) -> tuple[LabelPath, ...] | None:
        cells = tuple([record[position] for position in self._positions])
        if cells not in self._parsed:
            try:
                paths = self._parse(cells)
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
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
            paths = label_cells.from_label_cell(cells[0], self._options)
        return list(map(self._index.complete, paths)) if paths and self._index else paths
