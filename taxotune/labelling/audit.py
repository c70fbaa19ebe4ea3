"""What is likely to be wrong in the labels of a sweep's data."""

import os
from dataclasses import dataclass

import numpy as np
import pandas as pd

from taxotune.datasets.reading import read_inputs
from taxotune.datasets.rows import Row
from taxotune.labelling.label_errors import suspects
from taxotune.labelling.out_of_fold import HeldOut
from taxotune.labelling.overlaps import near_duplicates, overlapping_labels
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


def audit_rows(sweep: SweepFolder, held_out: HeldOut) -> Audit:
    (rows, notes), task = _numbered(sweep), sweep.data.task
    ranked = suspects(rows, task, held_out.probabilities, held_out.labels)
    apart = np.array([rows[index].in_validation_file for index in ranked.index])
    return Audit(
        suspects=ranked[~apart].reset_index(drop=True),
        validation_suspects=ranked[apart].reset_index(drop=True),
        near_duplicates=near_duplicates(rows, task),
        overlapping_labels=overlapping_labels(rows, task, held_out.probabilities),
        weights=held_out.weights,
        notes=held_out.notes + notes,
    )


def _numbered(sweep: SweepFolder) -> tuple[list[Row], list[str]]:
    """Format 1 kept no positions, so they are looked up in the files, where those still exist."""
    data, settings = sweep.data, sweep.settings
    if data.rows[0].position is not None:
        return data.rows, []
    end = data.split.held_out_rows(0)[0] if settings["validation"] else len(data.rows)
    rows, notes = [], []
    for name, own in {"data": data.rows[:end], "validation": data.rows[end:]}.items():
        positions = _positions(own, settings[name], sweep) if own else []
        if positions is None:
            notes.append(
                f"This sweep kept no row numbers, and {settings[name] or 'its data'} is gone or "
                "has changed. So `row` counts only the rows that the sweep used."
            )
        rows += [
            row._replace(position=position, in_validation_file=name == "validation")
            for row, position in zip(own, positions or range(1, len(own) + 1), strict=True)
        ]
    return rows, notes


def _positions(rows: list[Row], file: str | None, sweep: SweepFolder) -> list[int | None] | None:
    if not (file and os.path.exists(os.path.expanduser(file))):
        return None
    in_file = iter(read_inputs(file, sweep.data.options).rows)
    found = [next((one.position for one in in_file if one.text == row.text), None) for row in rows]
    return None if None in found else found
