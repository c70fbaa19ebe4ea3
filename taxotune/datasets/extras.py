"""What there is to learn from beside labelled rows: descriptions of labels, and bare texts."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import compress

from taxotune.datasets.columns import find_columns
from taxotune.datasets.duplicates import repeats_any
from taxotune.datasets.formats.detection import Source, read_table
from taxotune.datasets.formats.table import Table, brief, counted
from taxotune.datasets.label_cells import from_label_cell
from taxotune.datasets.label_map import LabelMap
from taxotune.datasets.label_sets import completing, with_new_labels
from taxotune.datasets.limits import check_taxonomy_depth, check_taxonomy_size, check_text_length
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_inputs
from taxotune.datasets.rows import Row
from taxotune.datasets.spelling import match_key
from taxotune.datasets.taxonomy import LabelPath, Taxonomy, caseless, display
from taxotune.errors import InputError

Descriptions = dict[LabelPath, str]
_COLUMNS = DataOptions(text=("description",), label="label")
_LABELS_LISTED = 5
_NAME_OF_A_LIST = re.compile(r"(?i)(label|name|topic|intent)s?|class(es)?|categor(y|ies)")


def read_descriptions(
    source: Source,
    options: DataOptions,
    labels: Taxonomy,
    hierarchy: Taxonomy | None,
    label_map: LabelMap | None = None,
    *,
    names_suffice: bool = False,
) -> tuple[Descriptions, list[str]]:
    """By path, spelt as in `labels`, and what the user should know about them.

    With `names_suffice`, the source may be a mere list of labels.
    """
    if isinstance(source, Mapping) and all(isinstance(text, str) for text in source.values()):
        source = {"label": list(source), "description": list(source.values())}
    table = read_table(source, replace(_COLUMNS, encoding=options.encoding), labelled=True)
    label_map = label_map or LabelMap()
    if names_suffice:
        _make_room_for_descriptions(table)
    try:
        columns = find_columns(table, _COLUMNS, labelled=True)
    except InputError:
        raise InputError(
            f"{table.name} needs the columns label and description, for --descriptions. "
            f"It has: {', '.join(brief(name, 40) for name in table.columns[:10])}."
        ) from None
    complete = hierarchy and completing(hierarchy, label_map)
    # A description may still be under a label's old name.
    names = labels.extended(source for source, _ in label_map.rules)
    found: dict[LabelPath, list[str]] = {}
    for number, cells in table.records:
        place = table.place(number)
        text = cells[columns.text[0]].strip()
        check_text_length(len(text), place)
        try:
            given = from_label_cell(cells[columns.label[0]], options) or []
            paths = [complete(p) if complete else label_map(_meant(p, names)) for p in given]
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
        if text and not paths:
            raise InputError(f"{place}: the description has no label. Fill it in.")
        if cells == table.columns:
            continue
        for path in paths:
            check_taxonomy_depth(len(path), place)
            found.setdefault(_spelt_as_in(labels, path), []).append(text)
    if not found:
        raise InputError(f"{table.name} describes no label. Add rows of label and description.")
    if not (names_suffice or any(map(any, found.values()))):
        raise InputError(
            f"{table.place(table.records[0][0])} and on: the column description is empty. "
            "Fill it in, or leave out --descriptions."
        )
    tree = labels.extended(found)
    descriptions = Descriptions()
    check_taxonomy_size(len(tree), table.name)
    for path, texts in found.items():
        text = " ".join(filter(None, texts))
        if not text and path not in labels:
            # A new label that is only listed has its name to go by.
            text = path[-1]
        if text:
            descriptions[tree.nodes[tree.column(path)]] = text
    new = [path for path in descriptions if path not in labels]
    return descriptions, table.notes + ([] if names_suffice else _notes_on_new(new, labels))


def _make_room_for_descriptions(table: Table) -> None:
    """A list of labels may have no header."""
    if len(table.columns) == 1:
        is_header = _NAME_OF_A_LIST.fullmatch(table.columns[0].strip())
        if table.read_as["format"] in ("csv", "excel") and not is_header:
            table.records.insert(0, (1, table.columns))
        if table.records and not is_header:
            first = brief(table.records[0][1][0])
            table.notes.append(f"Each line of {table.name} is a label, from {first} on.")
        table.columns = ["label"]
        table.put_column("description", [""] * len(table.records))


def as_listed(rows: list[Row], labels: Taxonomy) -> tuple[list[Row], list[str]]:
    """The rows with their labels spelt as in `labels`, and a note on those that it lacks."""
    rows = with_new_labels(rows, lambda path: _spelt_as_in(labels, _meant(path, labels)))
    new = sorted({path for row in rows for path in row.labels if path not in labels})
    note = f"The list of labels lacks these, which are kept as given: {_hinted(new, labels)}."
    return rows, [note] if new else []


def _meant(path: LabelPath, labels: Taxonomy) -> LabelPath:
    """The end of a path, such as a bare name, stands for the one label that ends so."""
    if path in labels:
        return path
    matches = [node for node in labels.nodes if caseless(node[-len(path) :]) == caseless(path)]
    if len(matches) > 1:
        options = " or ".join(repr(display(node)) for node in matches[:2])
        raise InputError(f"{brief(display(path))} could be {options}. Write the whole path.")
    return matches[0] if matches else path


def _spelt_as_in(labels: Taxonomy, path: LabelPath) -> LabelPath:
    if path in labels:
        return labels.nodes[labels.column(path)]
    return (*_spelt_as_in(labels, path[:-1]), path[-1]) if path else ()


def _hinted(new: list[LabelPath], labels: Taxonomy) -> str:
    def with_hint(name: str) -> str:
        near = get_close_matches(name, map(display, labels.nodes), n=1, cutoff=0.85)
        return brief(name) + (f" (or did you mean {brief(near[0])}?)" if near else "")

    listed = ", ".join(with_hint(display(path)) for path in new[:_LABELS_LISTED])
    return listed + ", ..." * (len(new) > _LABELS_LISTED)


def _notes_on_new(new: list[LabelPath], labels: Taxonomy) -> list[str]:
    note = (
        f"No row has {counted(len(new), 'described label')}: {_hinted(new, labels)}. Such a label "
        "is learnt from its description alone, and validation cannot say how well."
    )
    return [note] if new else []


def read_unlabelled(
    source: Source, options: DataOptions, labelled: Sequence[Row]
) -> tuple[list[Row], list[str]]:
    """Each text once, apart from those that repeat one of `labelled`."""
    inputs = read_inputs(source, options)
    distinct = {match_key(row.text): row for row in reversed(inputs.rows) if row.text.strip()}
    if not distinct:
        raise InputError(f"--unlabelled {brief(str(source), 200)} has no text. Check --text.")
    in_order = sorted(distinct.values(), key=lambda row: row.position or 0)
    rows, notes = still_unlabelled(in_order, labelled)
    return rows, [f"Unlabelled file: {note}" for note in inputs.notes] + notes


def still_unlabelled(rows: list[Row], labelled: Sequence[Row]) -> tuple[list[Row], list[str]]:
    """A text that is learnt from must be no near-duplicate of one that is held out."""
    kept = list(compress(rows, ~repeats_any(rows, labelled)))
    left_out = counted(len(rows) - len(kept), "unlabelled text")
    note = f"Left out {left_out} that the labelled or test rows also have."
    return kept, [note] if len(kept) < len(rows) else []
