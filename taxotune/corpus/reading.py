"""Reads any source: labelled rows to train or evaluate on, or every row to predict."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from taxotune.corpus.columns import Columns, find_columns
from taxotune.corpus.formats.detection import Source, read_table
from taxotune.corpus.formats.pieces import read_pieces
from taxotune.corpus.formats.table import Table, brief
from taxotune.corpus.formulas import remove_guards
from taxotune.corpus.hierarchy import read_hierarchy
from taxotune.corpus.label_cells import parse_rationale
from taxotune.corpus.label_columns import restate_labels
from taxotune.corpus.label_sets import LabelReader, deepest, unify_spellings
from taxotune.corpus.limits import check_text_length
from taxotune.corpus.options import DataOptions
from taxotune.corpus.rows import TEXT_JOINER, Corpus, Row
from taxotune.corpus.taxonomy import Taxonomy
from taxotune.corpus.tools.detection import unwrap_export
from taxotune.errors import InputError

__all__ = ["Inputs", "Source", "read_corpus", "read_inputs", "stream_inputs"]

_LIKE_A_PATH = re.compile(r"[\w./\\~:-]{1,200}\.\w{1,7}")


@dataclass(frozen=True)
class Inputs:
    rows: list[Row]
    """Every record in order, without labels."""
    columns: list[str]
    cells: list[list[str]]
    """The user's own table, a list for each row. A text from a nested field is a further column."""
    notes: list[str]


def read_inputs(source: Source, options: DataOptions) -> Inputs:
    pieces = list(_inputs([read_table(source, options, labelled=False)], options))
    return replace(pieces[0], notes=[note for piece in pieces for note in piece.notes])


def stream_inputs(source: Source, options: DataOptions) -> Iterator[Inputs]:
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


def _inputs(tables: Iterable[Table], options: DataOptions) -> Iterator[Inputs]:
    whole, position = Table("", [], [], {}), 1
    for table in tables:
        width = len(table.columns)
        if table.read_as["format"] == "texts":
            for name in options.metadata:
                table.put_column(name, table.cells_of(name))
        unwrap_export(table, options, labelled=False)
        columns = find_columns(table, options, labelled=False)
        # Every piece must give the same field, whichever looks likeliest in it.
        options = replace(options, text=tuple(table.columns[at] for at in columns.text))
        kept = [*range(width), *(at for at in columns.text if at >= width)]
        whole.columns = [table.columns[at] for at in kept]
        cells = [[record[at] for at in kept] for _, record in table.records]
        yield Inputs(list(_rows(table, columns, position)), whole.columns, cells, table.notes)
        position += len(table.records)
        for key, (count, first) in table.flagged.items():
            earlier, first = whole.flagged.get(key, (0, first))
            whole.flagged[key] = earlier + count, first
    if whole.flagged:
        yield Inputs([], whole.columns, [], whole.all_notes())


def _rows(table: Table, columns: Columns, first_position: int = 1) -> Iterator[Row]:
    for position, (number, cells) in enumerate(table.records, first_position):
        text = TEXT_JOINER.join([cells[column] for column in columns.text])
        check_text_length(len(text), table.place(number))
        metadata = tuple([cells[column] for column in columns.metadata])
        yield Row(text, metadata=metadata, position=position, place=table.place_within(number))


def read_corpus(
    source: Source,
    options: DataOptions,
    *,
    hierarchy: Taxonomy | None = None,
    known: Taxonomy | None = None,
) -> Corpus:
    """`hierarchy` stands in where the options name no hierarchy file.

    `known` are the labels of a model or of its training rows. Where the source can spell a label
    in two ways, such as a class's number and its name, theirs is taken.
    """
    table = read_table(source, options, labelled=True)
    remove_guards(table)
    if not options.no_header:
        repeated = [i for i, (_, cells) in enumerate(table.records) if cells == table.columns]
        table.left_out |= dict.fromkeys(repeated, "repeated header")
    unwrap_export(table, options, labelled=True)
    columns = find_columns(table, options, labelled=True)
    if options.hierarchy is not None:
        hierarchy = read_hierarchy(options.hierarchy, options, _all_labels(table, columns))
    names = {node[-1] for tree in (hierarchy, known) if tree for node in tree.nodes}
    columns = restate_labels(table, columns, options, names)
    rows, skipped = _labelled_rows(table, columns, LabelReader(table, columns, options, hierarchy))
    counts = Counter(path for row in rows for path in row.labels)
    respelt, notes = unify_spellings(counts, hierarchy, known)
    final = {paths: deepest(map(respelt.__getitem__, paths)) for paths in {r.labels for r in rows}}
    rows = [row._replace(labels=final[row.labels]) for row in rows]
    used = {role: [table.columns[i] for i in own] for role, own in columns._asdict().items() if own}
    read_as = table.read_as | {"columns": used}
    return Corpus(rows, skipped, table.all_notes() + notes, hierarchy, read_as)


def _all_labels(table: Table, columns: Columns) -> str:
    cells = {cells[at] for _, cells in table.records for at in columns.label + columns.levels}
    return "\n".join([*cells, *table.columns])


def _labelled_rows(
    table: Table, columns: Columns, labels: LabelReader
) -> tuple[list[Row], dict[str, int]]:
    rows: list[Row] = []
    skipped: Counter[str] = Counter()
    for index, row in enumerate(_rows(table, columns)):
        number, cells = table.records[index]
        if index in table.left_out:
            skipped[table.left_out[index]] += 1
        elif not row.text.strip():
            skipped["no text"] += 1
        elif (paths := labels.read(cells, number)) is None:
            skipped["no label"] += 1
        else:
            rationale = None
            for position in columns.rationale:
                with table.at(number):
                    rationale = parse_rationale(cells[position], row.text)
            rows.append(row._replace(labels=paths, rationale=rationale))
    if not rows:
        reasons = "".join(f" ({reason}: {count:,})" for reason, count in skipped.items())
        raise InputError(
            f"{table.name} has no row with both a text and a label{reasons}. "
            "Give a labelled file, or check --text and --label."
        )
    return rows, dict(skipped)
