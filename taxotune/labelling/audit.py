"""What is likely to be wrong in the labels of a sweep's data."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from taxotune.datasets.rows import Row
from taxotune.labelling.label_errors import suspects
from taxotune.labelling.out_of_fold import OutOfFold
from taxotune.labelling.overlaps import near_duplicates, overlapping_labels
from taxotune.storage.migrations import positions_in_file
from taxotune.storage.sweep_folder import SweepFolder


@dataclass(frozen=True)
class Audit:
    suspects: pd.DataFrame
    """Every row of the training file, likeliest error first."""
    validation_suspects: pd.DataFrame
    """The same for the file of `--validation`, whose rows have numbers of their own."""
    near_duplicates: pd.DataFrame
    overlapping_labels: pd.DataFrame
    weights: dict[str, float]
    """The families that judged the rows."""
    notes: list[str]


def audit_rows(sweep: SweepFolder, scored: OutOfFold) -> Audit:
    (rows, notes) = _numbered(sweep)
    task = sweep.data.task
    ranked = suspects(rows, task, scored.probabilities, scored.labels)
    apart = np.array([rows[index].in_validation_file for index in ranked.index])
    return Audit(
        suspects=ranked[~apart].reset_index(drop=True),
        validation_suspects=ranked[apart].reset_index(drop=True),
        near_duplicates=near_duplicates(rows, task),
        overlapping_labels=overlapping_labels(rows, task, scored.probabilities),
        weights=scored.weights,
        notes=scored.notes + notes,
    )


def _numbered(sweep: SweepFolder) -> tuple[list[Row], list[str]]:
    """The rows with their numbers in the user's files, and notes on any that lack them."""
    data = sweep.data
    settings = sweep.settings
    if data.rows[0].position is not None:
        return data.rows, []
    end = data.split.held_out_rows(0)[0] if settings.validation else len(data.rows)
    rows = []
    notes = []
    parts = [(settings.data, data.rows[:end], False), (settings.validation, data.rows[end:], True)]
    for file, own, is_validation in parts:
        positions = positions_in_file(own, file, data.options) if own else []
        if positions is None:
            notes.append(
                f"This sweep kept no row numbers, and {file or 'its data'} is gone or "
                "has changed. So `row` counts only the rows that the sweep used."
            )
        rows += [
            row._replace(position=position, in_validation_file=is_validation)
            for row, position in zip(own, positions or range(1, len(own) + 1), strict=True)
        ]
    return rows, notes
