"""Predictions as files."""

import json
import os
import warnings
from collections.abc import Sequence
from pathlib import Path

from taxotune.analysis.explanations import Record, path_ends
from taxotune.corpus.germeval import format_answers
from taxotune.corpus.reading import Inputs
from taxotune.corpus.taxonomy import display
from taxotune.errors import InputError
from taxotune.store.folder import Location
from taxotune.store.tables import csv_bytes, is_formula
from taxotune.store.yaml_files import folder_and_name


def checked_kind(out: Location | None, kinds: Sequence[str], source: object) -> str:
    if out is None:
        return ""
    kind = Path(folder_and_name(out)[1]).suffix.lower()
    if kind not in kinds:
        raise InputError(f"--out {out} must end in {' or '.join(kinds)}.")
    if isinstance(source, str | os.PathLike) and Path(source).resolve() == Path(out).resolve():
        raise InputError(f"--out {out} is the input file, which would be lost. Give another name.")
    return kind


def write(out: Location, content: bytes) -> None:
    folder, name = folder_and_name(out)
    try:
        folder.write(name, content)
    except OSError as error:
        raise InputError(f"--out {out} cannot be written: {error}") from error


def json_lines(records: list[Record], _: Inputs) -> bytes:
    # Escaped, since many readers split lines at U+2028 and its kin too.
    return "".join(f"{json.dumps(record)}\n" for record in records).encode()


def _table(records: list[Record], inputs: Inputs) -> bytes:
    added = ["predicted", "scores"]
    while {name.casefold() for name in inputs.columns} & set(added):
        added = [f"new_{name}" for name in added]
    rows = []
    for cells, record in zip(inputs.cells, records, strict=True):
        score_of = dict(zip(map(display, record["labels"]), record["scores"], strict=True))
        ends = path_ends(record["labels"])
        rows.append([*cells, "|".join(ends), "|".join(f"{score_of[end]:.4f}" for end in ends)])
    if guarded := sum(is_formula(cell) for row in rows for cell in row):
        warnings.warn(
            f"Put an apostrophe before cells that would run as spreadsheet formulas: {guarded:,}.",
            stacklevel=3,
        )
    return csv_bytes([*inputs.columns, *added], rows)


def _answers(records: list[Record], inputs: Inputs) -> bytes:
    columns = [name.casefold() for name in inputs.columns]
    if "isbn" not in columns:
        raise InputError(
            "A .txt output is a GermEval answer file, and the input has no isbn column. "
            "Write .jsonl or .csv instead."
        )
    isbns = [cells[columns.index("isbn")] for cells in inputs.cells]
    return format_answers(isbns, [list(map(tuple, r["labels"])) for r in records]).encode()


PREDICTION_WRITERS = {".jsonl": json_lines, ".csv": _table, ".txt": _answers}
