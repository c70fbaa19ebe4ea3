"""The texts behind a model. It holds none itself, so its sweep or the user must say."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from taxotune.datasets.duplicates import repeats_any
from taxotune.datasets.fingerprints import fingerprint
from taxotune.datasets.provenance import machine_made_notes
from taxotune.datasets.reading import Source
from taxotune.datasets.rows import Row
from taxotune.errors import InputError
from taxotune.inference.model import Model
from taxotune.storage.folder import Folder, Location
from taxotune.storage.model_folder import stored_fingerprints
from taxotune.storage.sweep_folder import SWEEP, SweepFolder

Sources = Source | Sequence[Source] | None
"""Files, tables or sweep folders."""


@dataclass
class TrainingTexts:
    rows: list[Row] = field(default_factory=list)
    test_rows: list[Row] = field(default_factory=list)
    fingerprints: set[int] = field(default_factory=set)
    test_fingerprints: set[int] = field(default_factory=set)
    """These two come from a model of format 2, and tell only exact copies."""

    @classmethod
    def of(cls, place: Location, model: Model, given: Sources = None) -> "TrainingTexts":
        fingerprints, test_fingerprints = stored_fingerprints(Folder.at(place))
        found = cls(fingerprints=fingerprints, test_fingerprints=test_fingerprints)
        sweep = SweepFolder.around(place)
        # A model that was trained on other rows may have been put there.
        if sweep and sweep.data.task.to_json() == model.predictor.task.to_json():
            found._add(sweep)
        for source in listed(given):
            if isinstance(source, str | os.PathLike) and Folder.at(source).has(SWEEP):
                found._add(SweepFolder.open(source))
            else:
                found.rows += model.reader.rows(source, {})
        return found

    def _add(self, sweep: SweepFolder) -> None:
        self.rows += sweep.data.rows
        self.test_rows += sweep.data.test_rows

    @property
    def are_known(self) -> bool:
        return bool(self.rows or self.fingerprints)

    def hold(self, rows: Sequence[Row]) -> NDArray[np.bool_]:
        """For each row, whether the model trained on its text, or on a near-duplicate."""
        copies = [fingerprint(row.text) in self.fingerprints for row in rows]
        return repeats_any(rows, self.rows) | np.array(copies, dtype=bool)

    def labelled_fingerprints(self) -> set[int]:
        own = {fingerprint(row.text) for row in self.rows + self.test_rows}
        return own | self.fingerprints | self.test_fingerprints


def listed(sources: Sources) -> list[Source]:
    if sources is None:
        return []
    return list(sources) if isinstance(sources, list | tuple) else [sources]


class Unseen(NamedTuple):
    kept: NDArray[np.bool_]
    seen: int | None
    """How many rows repeat a training text; `None` where no training text is known."""
    notes: list[str]


def unseen_rows(
    rows: Sequence[Row], training: Mapping[str, TrainingTexts], *, include_seen: bool
) -> Unseen:
    """The rows to score. `training` is by the name of each model, as a sentence begins with it."""
    seen = np.zeros(len(rows), dtype=bool)
    notes = machine_made_notes(rows, "rows")
    for name, texts in training.items():
        own = texts.hold(rows)
        seen |= own
        if not texts.are_known:
            notes.append(
                f"{name} is not in its sweep, so rows that it trained on cannot be told from new "
                "ones, and would flatter it. To leave them out, give --trained-on FILE or DIR."
            )
        elif own.any():
            outcome = "which flatters it" if include_seen else "so they are not scored"
            notes.append(
                f"{name} trained on {own.sum():,} of these texts or their near-duplicates, "
                f"{outcome}."
            )
    if seen.all() and not include_seen:
        raise InputError(
            f"All {len(rows):,} rows repeat training texts, so a score would say nothing of new "
            "ones. Give texts that took no part or, to score these anyway, add --include-seen."
        )
    count = int(seen.sum()) if any(texts.are_known for texts in training.values()) else None
    return Unseen(~seen | include_seen, count, notes)
