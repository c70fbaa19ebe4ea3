"""Reads any source: labelled rows to train or evaluate on, or every row to predict."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from taxotune.datasets import empty_labels, provenance, repeated_texts
from taxotune.datasets.columns import Columns, MissingColumns, find_columns
from taxotune.datasets.formats.detection import Source, read_table
from taxotune.datasets.formats.pieces import read_pieces
from taxotune.datasets.formats.table import Table, brief, counted, first_few, too_deep
from taxotune.datasets.formulas import remove_guards
from taxotune.datasets.hierarchy import read_hierarchy
from taxotune.datasets.hints import with_hints
from taxotune.datasets.label_cells import parse_rationale
from taxotune.datasets.label_columns import restate_labels
from taxotune.datasets.label_map import LabelMap, read_label_map
from taxotune.datasets.label_sets import (
    LabelReader,
    completing,
    unify_spellings,
    with_new_labels,
)
from taxotune.datasets.limits import check_text_length
from taxotune.datasets.nested import as_prose, find_field
from taxotune.datasets.options import DataOptions
from taxotune.datasets.rows import TEXT_JOINER, Row
from taxotune.datasets.taxonomy import LabelPath, Taxonomy, display
from taxotune.datasets.tools.detection import unwrap_export
from taxotune.errors import InputError, NoLabels

__all__ = ["Corpus", "InputRows", "Source", "read_corpus", "read_inputs", "stream_inputs"]

_BARE_TEXTS = ("texts", "lines", "folders", "fasttext")
_LIKE_A_PATH = re.compile(r"[\w./\\~:-]{1,200}\.\w{1,7}")


@dataclass(frozen=True)
class Corpus:
    rows: list[Row]
    skipped: dict[str, int] = field(default_factory=dict)
    """Counts of rows left out, by reason."""
    notes: list[str] = field(default_factory=list)
    """Whatever else the reader changed or assumed, as sentences for the user."""
    hierarchy: Taxonomy | None = None
    """The tree of `--hierarchy`, which turns bare label names into paths."""
    read_as: dict[str, Any] = field(default_factory=dict)
    """The format and its settings, and under `columns` the names that were used."""
    label_map: LabelMap = field(default_factory=LabelMap)
    """With whole paths. The labels of `rows` and `hierarchy` have gone through it."""
    descriptions: dict[LabelPath, str] = field(default_factory=dict)
    """Those that the file of `--hierarchy` gives."""

    def remarks(self) -> list[str]:
        """All that the user should know of how it was read."""
        skipped = self.skipped.items()
        return self.notes + [f"Skipped {counted(n, 'row')}: {reason}." for reason, n in skipped]


@dataclass(frozen=True)
class InputRows:
    rows: list[Row]
    """Every record in order, without labels."""
    columns: list[str]
    cells: list[list[str]]
    """The user's own table, a list for each row. A text from a nested field is a further column."""
    notes: list[str]
    read_as: dict[str, Any] = field(default_factory=dict)


def read_inputs(source: Source, options: DataOptions) -> InputRows:
    pieces = list(_inputs([read_table(source, options, labelled=False)], options))
    return replace(pieces[0], notes=[note for piece in pieces for note in piece.notes])


def stream_inputs(source: Source, options: DataOptions) -> Iterator[InputRows]:
    """`read_inputs` in pieces, of which there is at least one. The last may have no rows."""
    _refuse_bare_text(source)
    return _inputs(read_pieces(source, options), options)


def _refuse_bare_text(source: Source) -> None:
    if not isinstance(source, str) or _LIKE_A_PATH.fullmatch(source):
        return
    if "\0" in source or not os.path.exists(os.path.expanduser(source)):
        raise InputError(
            f"Cannot read {brief(source)}: there is no such file. Check the path. "
            f"In Python, a text goes in a list: predict([{brief(source, 30)}])."
        )


def _inputs(tables: Iterable[Table], options: DataOptions) -> Iterator[InputRows]:
    whole = Table("", [], [], {})
    position = 1
    for table in tables:
        # The next piece is read with this one's names, as the file has them.
        table = replace(table)
        remove_guards(table)
        width = len(table.columns)
        if table.read_as["format"] == "texts":
            for name in options.metadata:
                table.put_column(name, table.cells_of(name))
        with _explaining(table.name, options):
            unwrap_export(table, options, labelled=False)
            columns = find_columns(table, options, labelled=False)
        # Every piece must give the same field, whichever looks likeliest in it.
        options = replace(options, text=tuple(table.columns[at] for at in columns.text))
        kept = [*range(width), *(at for at in columns.text if at >= width)]
        whole.columns = [table.columns[at] for at in kept]
        cells = [[record[at] for at in kept] for _, record in table.records]
        rows = list(_rows(table, columns, position))
        read_as = table.read_as | {"columns": {"text": list(options.text)}}
        yield InputRows(rows, whole.columns, cells, table.notes, read_as)
        position += len(table.records)
        for key, (count, first) in table.flagged.items():
            earlier, first = whole.flagged.get(key, (0, first))
            whole.flagged[key] = earlier + count, first
    if whole.flagged:
        yield InputRows([], whole.columns, [], whole.all_notes())


def _rows(table: Table, columns: Columns, first_position: int = 1) -> Iterator[Row]:
    read = str if table.read_as["format"] in _BARE_TEXTS else as_prose
    for position, (number, cells) in enumerate(table.records, first_position):
        text = TEXT_JOINER.join([read(cells[column]) for column in columns.text])
        check_text_length(len(text), table.place(number))
        metadata = tuple([cells[column] for column in columns.metadata])
        yield Row(text, metadata=metadata, position=position, place=table.place_within(number))


def read_corpus(
    source: Source,
    options: DataOptions,
    *,
    hierarchy: Taxonomy | None = None,
    label_map: LabelMap | None = None,
    known: Taxonomy | None = None,
    multi_label: bool = False,
    as_inputs: bool = False,
) -> Corpus:
    """`hierarchy` stands in where the options name no such file; their map follows `label_map`.

    `known` are the labels of a model or of its training rows, and `multi_label` says that these
    did not have just one each. Where the source can be read in two ways, they decide.
    With `as_inputs`, the source may hold texts alone, and then raises `NoLabels`.
    """
    settled = hierarchy, label_map, known, multi_label
    name = str(source) if isinstance(source, str | os.PathLike) else "The data"
    with _explaining(name, options):
        table = read_table(source, options, labelled=not as_inputs)
        remove_guards(table)
        if not options.no_header:
            repeated = [i for i, (_, cells) in enumerate(table.records) if table.is_header(cells)]
            table.left_out |= dict.fromkeys(repeated, "repeated header")
        unwrap_export(table, options, labelled=True)
        return _corpus(table, options, *settled)


@contextmanager
def _explaining(name: str, options: DataOptions) -> Iterator[None]:
    def tried(table: Table, options: DataOptions, labelled: bool) -> list[Row]:
        if labelled:
            return _corpus(table, options, None, None, None, False).rows
        return list(_rows(table, find_columns(table, options, labelled=False)))

    try:
        yield
    except MissingColumns as error:
        raise with_hints(error, options, tried) from None
    except RecursionError:
        raise too_deep(name) from None
    except MemoryError:
        raise InputError(
            f"{name} does not fit in memory here. Split it or take a sample."
        ) from None


def _corpus(
    table: Table,
    options: DataOptions,
    hierarchy: Taxonomy | None,
    label_map: LabelMap | None,
    known: Taxonomy | None,
    multi_label: bool,
) -> Corpus:
    if known and options.group and find_field(table, options.group) < 0:
        table.notes.append(f"There is no column {options.group!r}, so these rows have no groups.")
        options = replace(options, group=None)
    columns = find_columns(table, options, labelled=True)
    earlier_map = label_map or LabelMap()
    descriptions = {}
    if options.hierarchy is not None:
        published = read_hierarchy(options.hierarchy, options, _all_labels(table, columns))
        hierarchy = published.tree
        descriptions = published.descriptions
        table.notes += published.notes
        if published.ids:
            # A label that is given by its id is renamed, and a model remembers how.
            earlier_map = LabelMap(published.ids).after(earlier_map)
    label_map = earlier_map
    if options.label_map is not None:
        label_map = read_label_map(options.label_map, options).after(earlier_map)
    nodes = [node for tree in (hierarchy, known) if tree for node in tree.nodes]
    named = [*nodes, *(path for rule in label_map.rules for path in rule)]
    columns = restate_labels(table, columns, options, _ways_to_write(named, options))
    complete = None
    if hierarchy:
        label_map = label_map.within(Taxonomy.from_paths(nodes)) if label_map else label_map
        complete = completing(hierarchy, label_map)
    reader = LabelReader(table, columns, options, complete)
    rows, skipped = _labelled_rows(table, columns, reader, options, multi_label)
    paths = {path for row in rows for path in row.labels}
    if label_map:
        every_label = Taxonomy.from_paths([*paths, *nodes])
        label_map = label_map if hierarchy else label_map.within(every_label)
        if options.label_map is not None:
            table.notes += _unused_rules(
                label_map, every_label.extended(s for s, _ in earlier_map.rules)
            )
        hierarchy = hierarchy and label_map.applied_to(hierarchy)
        rows = with_new_labels(rows, label_map)
    counts = Counter(path for row in rows for path in row.labels)
    respelt, notes = unify_spellings(counts, hierarchy, known)
    rows = with_new_labels(rows, respelt.__getitem__)
    used = {role: [table.columns[i] for i in own] for role, own in columns._asdict().items() if own}
    read_as = table.read_as | {"columns": used}
    described = {label_map(path): text for path, text in descriptions.items()}
    return Corpus(
        rows, skipped, table.all_notes() + notes, hierarchy, read_as, label_map, described
    )


def read_like(source: Source, options: DataOptions, training: Corpus) -> Corpus:
    """A validation or test file, with all that reading the training file has settled."""
    label_sets = {row.labels for row in training.rows}
    return read_corpus(
        source,
        replace(options, hierarchy=None, label_map=None),
        hierarchy=training.hierarchy,
        label_map=training.label_map,
        known=Taxonomy.from_paths(path for paths in label_sets for path in paths),
        multi_label=any(len(paths) != 1 for paths in label_sets),
    )


def _ways_to_write(paths: list[LabelPath], options: DataOptions) -> set[str]:
    joints = options.path_separator, f" {options.path_separator} "
    return {name for path in paths for name in (path[-1], *(one.join(path) for one in joints))}


def _unused_rules(label_map: LabelMap, labels: Taxonomy) -> list[str]:
    unused = [brief(display(source)) for source, _ in label_map.rules if source not in labels]
    listed = first_few(unused, 5)
    return [f"--label-map names labels that are not there: {listed}."] if unused else []


def _all_labels(table: Table, columns: Columns) -> str:
    cells = {cells[at] for _, cells in table.records for at in columns.label + columns.levels}
    return "\n".join([*cells, *table.columns])


def _labelled_rows(
    table: Table, columns: Columns, labels: LabelReader, options: DataOptions, multi_label: bool
) -> tuple[list[Row], dict[str, int]]:
    rows: list[Row] = []
    skipped: Counter[str] = Counter()
    labelled_by = table.cells_of(provenance.COLUMN)
    for index, row in enumerate(_rows(table, columns)):
        number, cells = table.records[index]
        if index in table.left_out:
            skipped[table.left_out[index]] += 1
            continue
        if not row.text.strip():
            skipped["no text"] += 1
            continue
        paths = labels.read(cells, number)
        if paths is None:
            skipped["no label"] += 1
            continue
        rationale = None
        for position in columns.rationale:
            with table.at(number):
                rationale = parse_rationale(cells[position], row.text)
        group = "".join(cells[position].strip().casefold() for position in columns.group)
        who = labelled_by[index].strip().lower()
        rows.append(row._replace(labels=paths, rationale=rationale, group=group, labelled_by=who))
    answered = len(rows)
    rows = empty_labels.without_unlabelled(rows, table, columns, options, multi_label=multi_label)
    labelled = len(rows)
    rows = repeated_texts.with_texts_merged(rows, table, options, multi_label=multi_label)
    skipped += Counter({empty_labels.SKIPPED: answered - labelled})
    skipped += Counter({repeated_texts.SKIPPED: labelled - len(rows)})
    if not rows:
        reasons = "".join(f" ({reason}: {count:,})" for reason, count in skipped.items())
        raise NoLabels(
            f"{table.name} has no row with both a text and a label{reasons}. "
            "Give a labelled file, or check --text and --label."
        )
    return rows, dict(skipped)
