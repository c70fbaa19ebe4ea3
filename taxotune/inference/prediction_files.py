"""Predictions as files."""

import json
import warnings
from collections.abc import Callable, Iterable, Iterator

from taxotune.datasets.formats.germeval import format_answers
from taxotune.datasets.formulas import is_formula
from taxotune.datasets.reading import InputRows
from taxotune.datasets.taxonomy import LabelPath, display, with_ancestors
from taxotune.errors import InputError
from taxotune.inference.records import Labelled, Prediction, path_ends
from taxotune.storage.tables import csv_bytes

Piece = tuple[InputRows, list[Prediction]]


def json_lines(records: Iterable[Labelled]) -> bytes:
    # Escaped, since many readers split lines at U+2028 and its kin too.
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def _table(pieces: Iterable[Piece]) -> Iterator[bytes]:
    guarded = 0
    for index, (inputs, records) in enumerate(pieces):
        ours = [_added_cells(record) for record in records]
        added = list(ours[0]) if ours else ["predicted", "scores"]
        while {name.casefold() for name in inputs.columns} & set(added):
            added = [f"new_{name}" for name in added]
        rows = [[*cells, *own.values()] for cells, own in zip(inputs.cells, ours, strict=True)]
        guarded += sum(is_formula(cell) for row in rows for cell in row)
        yield csv_bytes(None if index else [*inputs.columns, *added], rows)
    if guarded:
        warnings.warn(
            f"Put an apostrophe before cells that would run as spreadsheet formulas: {guarded:,}.",
            stacklevel=2,
        )


def _added_cells(record: Prediction) -> dict[str, str]:
    names = [display(tuple(path)) for path in record["labels"]]
    score_of = dict(zip(names, record["scores"], strict=True))
    ends = path_ends(record["labels"])
    cells = {"predicted": "|".join(ends), "scores": "|".join(f"{score_of[e]:.4f}" for e in ends)}
    if "top" in record:
        cells["top"] = "|".join(display(tuple(one["label"])) for one in record["top"])
        cells["top_scores"] = "|".join(f"{one['score']:.4f}" for one in record["top"])
    if "accepted" in record:
        cells["confidence"] = f"{record['confidence']:.4f}"
        cells["accepted"] = json.dumps(record["accepted"])
    if "sure_labels" in record:
        cells["sure_labels"] = "|".join(path_ends(record["sure_labels"]))
    return cells


def _answer(record: Prediction) -> list[LabelPath]:
    """An answer file has room for labels alone, so it gets those that were asked for."""
    if record.get("accepted") is False:
        return list(map(tuple, record.get("sure_labels", [])))
    if "top" in record:
        return sorted(with_ancestors(tuple(one["label"]) for one in record["top"]))
    return list(map(tuple, record["labels"]))


def _answers(pieces: Iterable[Piece]) -> Iterator[bytes]:
    isbns = []
    label_sets: list[list[LabelPath]] = []
    for inputs, records in pieces:
        columns = [name.casefold() for name in inputs.columns]
        if "isbn" not in columns:
            raise InputError(
                "A .txt output is a GermEval answer file, and the input has no isbn column. "
                "Write .jsonl or .csv instead."
            )
        isbns += [cells[columns.index("isbn")] for cells in inputs.cells]
        label_sets += map(_answer, records)
    yield format_answers(isbns, label_sets).encode()


PREDICTION_WRITERS: dict[str, Callable[[Iterable[Piece]], Iterable[bytes]]] = {
    ".jsonl": lambda pieces: (json_lines(records) for _, records in pieces),
    ".csv": _table,
    ".txt": _answers,
}
