"""The tables that `label` writes: every row with its label, and a sample for people to check."""

from collections.abc import Collection, Mapping, Sequence
from hashlib import sha256

import numpy as np

from taxotune.datasets import provenance
from taxotune.datasets.formulas import ROW_COLUMN
from taxotune.datasets.label_cells import as_label_cell, from_label_cell
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import InputRows
from taxotune.datasets.rows import Row
from taxotune.datasets.spelling import match_key
from taxotune.datasets.taxonomy import display
from taxotune.labelling.pool import Sheet, put_column
from taxotune.labelling.zero_shot import Labelled, Labels
from taxotune.metrics.bootstrap import Estimate, mean_estimate

_SAMPLE = 100


def labelled_sheet(inputs: InputRows, found: Mapping[str, Labelled]) -> Sheet:
    """A column of the user's that has one of our names is kept as `own_NAME`."""
    sheet = [
        (name, [cells[at] for cells in inputs.cells]) for at, name in enumerate(inputs.columns)
    ]
    texts = [row.text for row in inputs.rows]
    if [cells for name, cells in sheet if match_key(name) == "text"] != [texts]:
        put_column(sheet, "text", texts)
    own = [found.get(match_key(text)) for text in texts]
    put_column(sheet, "label", [_cell(one) if one else "" for one in own])
    put_column(sheet, "confidence", [f"{one.confidence:.3f}" if one else "" for one in own])
    put_column(sheet, provenance.COLUMN, [one.by if one else "" for one in own])
    return sheet


def _cell(found: Labelled) -> str:
    if not found.labels:
        # An empty list is a person's word that no label applies. An empty cell is not trained on.
        return "[]" if found.by in (provenance.PERSON, provenance.CHECKER) else ""
    typed = "|".join(map(display, found.labels))
    is_plain = typed[0] not in "[{(" and from_label_cell(typed, DataOptions()) == list(found.labels)
    return typed if is_plain else as_label_cell(found.labels, DataOptions())


def check_sheet(rows: Sequence[Row], known: Collection[str]) -> Sheet:
    """Random texts that no person has labelled. It shows no label, which would sway the checker."""
    by_key = {match_key(row.text): row for row in reversed(rows) if row.text.strip()}
    keys = sorted(by_key.keys() - set(known), key=lambda key: sha256(key.encode()).digest())
    sample = [by_key[key] for key in keys[:_SAMPLE]]
    return [
        ("text", [row.text for row in sample]),
        ("label", [""] * len(sample)),
        (ROW_COLUMN, [str(row.position) for row in sample]),
    ]


def accuracy(found: Mapping[str, Labelled], checked: Mapping[str, Labels]) -> Estimate:
    right = np.array([found[key].labels == labels for key, labels in checked.items()], dtype=float)
    return mean_estimate(right, np.arange(len(right)))
