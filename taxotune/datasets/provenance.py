"""Who gave a row its labels, as the column `labelled_by` says."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from taxotune.datasets.rows import Row
from taxotune.datasets.splits import NEVER_HELD_OUT, Split, given_split, split_rows

COLUMN = "labelled_by"
PERSON = "person"
CHECKER = "checker"
"""A person whose label guided no other, so that it can judge them."""
TEACHER = "teacher"
MODEL = "model"
AGREEMENT = "a score on them measures agreement with those labels, and not accuracy"
FEWEST_TO_VALIDATE_ON = 50
# Any other value, such as an annotator's name, is a person.
_MACHINES = {TEACHER, MODEL, "machine", "llm"}


def is_machine_made(row: Row) -> bool:
    return row.labelled_by in _MACHINES


def split_on_people(
    rows: list[Row], folds: int | None, seed: int
) -> tuple[list[Row], Split, str] | None:
    """The rows in a new order, a split that validates on people's alone, and a note on it.

    `None` where no row is machine-made, or people's are too few.
    """
    if not any(map(is_machine_made, rows)):
        return None
    checked = [row.labelled_by == CHECKER for row in rows]
    for is_judge in (checked, [not is_machine_made(row) for row in rows]):
        judges = list(compress(rows, is_judge))
        others = list(compress(rows, np.logical_not(is_judge)))
        if len(judges) < FEWEST_TO_VALIDATE_ON:
            continue
        fold_of_row = given_split(others, judges).fold_of_row
        held_out = np.flatnonzero(fold_of_row != NEVER_HELD_OUT)
        if len(held_out) < FEWEST_TO_VALIDATE_ON:
            continue
        rows_in_order = others + judges
        if folds:
            own = [rows_in_order[row] for row in held_out]
            fold_of_row[held_out] = split_rows(own, folds=folds, seed=seed).fold_of_row
        note = f"Validation is on the {len(held_out):,} rows that people labelled."
        if is_judge is not checked:
            note += " If they also guided the machine-made labels, the score is optimistic."
        return rows_in_order, Split(fold_of_row), note
    return None


def machine_made_notes(rows: Sequence[Row], what: str) -> list[str]:
    count = sum(map(is_machine_made, rows))
    note = f"A model labelled {count:,} of the {len(rows):,} {what}, so {AGREEMENT}."
    return [note] if count else []
