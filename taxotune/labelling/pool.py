"""The rows that may be suggested for labelling, and the table in which they go out."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import partial

from taxotune.datasets.empty_labels import is_labelled
from taxotune.datasets.fingerprints import fingerprint
from taxotune.datasets.formats.table import counted, position_names
from taxotune.datasets.formulas import ROW_COLUMN
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import InputRows
from taxotune.datasets.rows import TEXT_JOINER, Row
from taxotune.datasets.spelling import match_key
from taxotune.datasets.taxonomy import LabelPath

PoolRow = tuple[Row, list[str]]
"""A row, and its cells in the user's table."""
Sheet = list[tuple[str, list[str]]]
"""Columns, each with its name and its cells."""


@dataclass(frozen=True)
class Pool:
    columns: list[str]
    candidates: list[PoolRow]
    """In random order, each text once."""
    notes: list[str]


def read_pool(
    pieces: Iterable[InputRows], options: DataOptions, known: set[int], most: int
) -> Pool:
    """At most `most` of the texts that have no label, neither in `known` nor in their own row."""
    # Seeded by the labelled texts, so that each round looks at another part of a large pool.
    without = _HashSample(most, len(known))
    with_label = _HashSample(most, len(known))
    columns: list[str] = []
    seen_before = 0
    labelled_here: set[int] = set()
    for inputs in pieces:
        columns = inputs.columns
        label_places = _label_places(columns, options)
        for row, cells in zip(inputs.rows, inputs.cells, strict=True):
            if not row.text.strip() or cells == columns:
                continue
            mark = fingerprint(row.text)
            if mark in known:
                seen_before += 1
            elif is_labelled([cells[place] for place in label_places], options):
                labelled_here.add(mark)
                with_label.offer(mark, (row, cells))
            else:
                without.offer(mark, (row, cells))
    notes = [f"Skipped {counted(seen_before, 'row')} whose text was labelled before."]
    notes = notes if seen_before else []
    if labelled_here and not without.taken():
        notes.append("Every row has a label already, so the rows were picked as if none had.")
        return Pool(columns, list(with_label.taken().values()), notes)
    if labelled_here:
        notes.append(f"Skipped {counted(len(labelled_here), 'text')} with a label in the file.")
    candidates = [one for mark, one in without.taken().items() if mark not in labelled_here]
    return Pool(columns, candidates, notes)


class _HashSample:
    """The texts with the least hashes: a random sample in bounded memory, whatever their order."""

    def __init__(self, size: int, seed: int) -> None:
        self._size = size
        self._seed = seed
        self._kept: dict[int, PoolRow] = {}

    def offer(self, mark: int, candidate: PoolRow) -> None:
        self._kept.setdefault(mark, candidate)
        if len(self._kept) > 2 * self._size:
            self._kept = self.taken()

    def taken(self) -> dict[int, PoolRow]:
        marks = sorted(self._kept, key=lambda mark: zlib.crc32(b"%d %d" % (self._seed, mark)))
        return {mark: self._kept[mark] for mark in marks[: self._size]}


def has_labels(inputs: InputRows, options: DataOptions) -> bool:
    places = _label_places(inputs.columns, options)
    return any(is_labelled([cells[at] for at in places], options) for cells in inputs.cells)


def _label_places(columns: Sequence[str], options: DataOptions) -> list[int]:
    keys = list(map(match_key, columns))
    if options.no_header and not set(options.text) <= set(keys):
        # Laid out unlike the training file, so its numbers mean other columns.
        return []
    if options.one_hot:
        read = set(map(match_key, [*(options.text or ["text"]), *options.metadata]))
        pattern = match_key(options.one_hot)
        return [i for i, key in enumerate(keys) if key not in read and fnmatchcase(key, pattern)]
    names = set(map(match_key, options.levels or options.labels or ["label"]))
    return [place for place, key in enumerate(keys) if key in names]


def put_column(sheet: Sheet, name: str, cells: list[str]) -> None:
    sheet[:] = [(f"own_{n}" if match_key(n) == match_key(name) else n, c) for n, c in sheet]
    sheet.append((name, cells))


def worksheet(
    columns: Sequence[str],
    picked: Sequence[PoolRow],
    options: DataOptions,
    labels: Sequence[LabelPath],
) -> Sheet:
    """The user's columns, the training columns that they lack, and `row`."""
    rows = [row for row, _ in picked]
    sheet = [(name, [cells[place] for _, cells in picked]) for place, name in enumerate(columns)]

    def own(name: str) -> list[str]:
        return next((cells for other, cells in sheet if match_key(other) == match_key(name)), [])

    put = partial(put_column, sheet)
    text_names = options.text or ("text",)
    as_training_reads = map(TEXT_JOINER.join, zip(*map(own, text_names), strict=False))
    if list(as_training_reads) != [row.text for row in rows]:
        if options.no_header:
            sheet[:] = [(f"own_{name}", cells) for name, cells in sheet]
        parts = [row.text.split(TEXT_JOINER, len(text_names) - 1) for row in rows]
        for index, name in enumerate(text_names):
            put(name, ["".join(part[index : index + 1]) for part in parts])
    for index, name in enumerate(options.metadata):
        cells = [row.metadata[index] for row in rows]
        if own(name) != cells:
            put(name, cells)
    for name in [*_label_columns(options, labels), *filter(None, [options.rationale])]:
        if not own(name):
            put(name, [""] * len(rows))
    if options.no_header:
        numbered = position_names(max((int(n) for n, _ in sheet if n.isdigit()), default=0))
        others = [(name, cells) for name, cells in sheet if name not in numbered]
        sheet[:] = [(name, own(name) or [""] * len(rows)) for name in numbered] + others
    put(ROW_COLUMN, [str(row.position) for row in rows])
    return sheet


def _label_columns(options: DataOptions, labels: Sequence[LabelPath]) -> Sequence[str]:
    if not options.one_hot:
        return options.levels or options.labels or ["label"]
    names = [options.path_separator.join(node) for node in labels]
    return [name for name in names if fnmatchcase(match_key(name), match_key(options.one_hot))]
