"""Improving the data: audit the labels, and choose what to label next."""

import os
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import pandas as pd

from taxotune.analysis.training_texts import Sources, TrainingTexts, listed
from taxotune.api.outputs import checked_kind, claimed_output
from taxotune.api.predicting import load
from taxotune.datasets.fingerprints import fingerprint
from taxotune.datasets.formats.table import counted
from taxotune.datasets.formulas import ROW_COLUMN
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import InputRows, read_inputs, stream_inputs
from taxotune.datasets.taxonomy import LabelPath
from taxotune.errors import InputError
from taxotune.inference.model import Model
from taxotune.inference.reader import TextSource
from taxotune.labelling.active_learning import (
    candidates_wanted,
    central_candidates_wanted,
    pick,
    pick_central,
)
from taxotune.labelling.audit import Audit, audit_rows
from taxotune.labelling.out_of_fold import OutOfFold, score_every_row
from taxotune.labelling.pool import Pool, read_pool, worksheet
from taxotune.labelling.similarity import embedded
from taxotune.storage.audit_folder import AuditFolder
from taxotune.storage.claims import claimed_files
from taxotune.storage.folder import Folder, Location, StorageError
from taxotune.storage.keywords import options_with
from taxotune.storage.model_folder import MANIFEST
from taxotune.storage.settings import parse_duration
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.storage.tables import csv_bytes

_LEAST_AUDIT_SECONDS = 180
_MOST_AUDIT_SECONDS = 1800


def audit(
    folder: Location,
    out: Location | None = None,
    *,
    budget: str | float | None = None,
    force: bool = False,
) -> Audit:
    """Rank a sweep's rows by how likely their labels are wrong. `out` is a .csv file.

    `budget` is the time for scoring the rows that the sweep never held out.
    """
    sweep = SweepFolder.open(folder)
    checked_kind(out, (".csv",))
    names = {} if out is None else audit_files(sweep, out)
    with claimed_files("audit", list(names.values()), sweep.inputs(), force=force) as files:
        held_out = _scored(sweep, budget)
        found = audit_rows(sweep, held_out)
        for name, file in zip(names, files, strict=True):
            table = getattr(found, name)
            file.write([csv_bytes(table.columns, table.itertuples(index=False))])
    if len(sweep.data.split.validation_rows()) < len(sweep.data.rows):
        from taxotune.api.results import report

        try:
            AuditFolder(sweep).put_labels(held_out.labels, held_out.probabilities)
            report(folder)
        except StorageError as error:
            found.notes.append(f"The report's confusions stay as they were. {error}")
    return found


def _scored(sweep: SweepFolder, budget: str | float | None) -> OutOfFold:
    usual = min(max(sweep.progress().elapsed, _LEAST_AUDIT_SECONDS), _MOST_AUDIT_SECONDS)
    return score_every_row(sweep, usual if budget is None else parse_duration(budget))


def audit_files(sweep: SweepFolder, out: Location) -> dict[str, str]:
    """By field of `Audit`. An empty table is written too, so that no finding outlasts its fix."""
    path, mark, query = str(out).partition("?") if "://" in str(out) else (str(out), "", "")
    start, dot, kind = path.rpartition(".")
    endings = {
        "suspects": "",
        "near_duplicates": "-near-duplicates",
        "overlapping_labels": "-overlapping-labels",
    }
    if any(row.in_validation_file for row in sweep.data.rows) or sweep.settings.validation:
        endings["validation_suspects"] = "-validation"
    return {name: f"{start}{end}{dot}{kind}{mark}{query}" for name, end in endings.items()}


def suggest(
    model: "Location | TextSource | None",
    texts: TextSource | None = None,
    out: Location | None = None,
    *,
    count: int,
    labelled: Sources = None,
    encoder: str | Sequence[str] = (),
    force: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """The `count` rows to label next, the most useful first. `out` is a .csv file.

    The training and test texts of the model's sweep are skipped, and so are those of `labelled`.
    Given texts alone, it picks central ones for a first batch, by `encoder`.
    """
    if isinstance(count, bool) or not hasattr(count, "__index__") or count < 1:
        raise InputError(f"--count is {count!r}, but must be a whole number from 1.")
    place: Any = None if texts is None else model
    texts = model if texts is None else texts
    encoders = [encoder] if isinstance(encoder, str) else encoder
    if place is not None and encoders:
        raise InputError("--encoder is for a first batch. A model has its own, so leave it out.")
    if isinstance(texts, str | os.PathLike) and Folder.at(texts).has(MANIFEST):
        raise InputError(f"{texts} is a model. Give the file of texts after it.")
    checked_kind(out, (".csv",))
    sources = [texts, *listed(labelled)]
    with claimed_output("suggest", out, place, sources, options, force=force) as file:
        if place is None:
            read_as = written_as = options_with(options)
            known = {
                fingerprint(r.text)
                for one in listed(labelled)
                for r in read_inputs(one, read_as).rows
            }
            pool = _pool(
                stream_inputs(texts, read_as), read_as, known, count, central_candidates_wanted
            )
            places = pick_central(embedded([row for row, _ in pool.candidates], encoders), count)
            nodes: Sequence[LabelPath] = ()
        else:
            loaded = load(place)
            written_as, nodes = (
                loaded.predictor.manifest.options,
                loaded.predictor.task.taxonomy.nodes,
            )
            known = _training_texts(place, loaded, labelled)
            pieces = loaded.reader.pieces(texts, options)
            pool = _pool(pieces, loaded.reader.options(options), known, count, candidates_wanted)
            places = pick(loaded.predictor, [row for row, _ in pool.candidates], count)
        sheet = worksheet(pool.columns, [pool.candidates[at] for at in places], written_as, nodes)
        names = [name for name, _ in sheet]
        rows = list(zip(*(c for _, c in sheet), strict=True))
        if file:
            no_header = written_as.no_header
            file.write([csv_bytes(None if no_header else names, rows, is_read_back=not no_header)])
    return pd.DataFrame(rows, columns=names).astype({ROW_COLUMN: int})


def _training_texts(place: Location, model: Model, labelled: Sources) -> set[int]:
    training = TrainingTexts.of(place, model, labelled)
    if not training.are_known:
        warnings.warn(
            f"{Folder.at(place)} is not in its sweep, so its training texts are not known. "
            "To skip them, give --labelled FILE or DIR.",
            stacklevel=3,
        )
    return training.labelled_fingerprints()


def _pool(
    pieces: Iterable[InputRows],
    options: DataOptions,
    known: set[int],
    count: int,
    candidates: Callable[[int], int],
) -> Pool:
    pool = read_pool(pieces, options, known, candidates(count))
    if not pool.candidates:
        raise InputError(" ".join(["No text is left to label.", *pool.notes, "Give new texts."]))
    for note in pool.notes:
        warnings.warn(note, stacklevel=3)
    if len(pool.candidates) < count:
        warnings.warn(f"Found only {counted(len(pool.candidates), 'text')} to label.", stacklevel=3)
    return pool
