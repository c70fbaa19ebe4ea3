"""Improving the data: audit the labels, and choose what to label next."""

import warnings
from typing import Any

import pandas as pd

from taxotune.analysis.training_texts import Sources, TrainingTexts, listed
from taxotune.api.outputs import checked_kind, claimed_output
from taxotune.api.predicting import load
from taxotune.datasets.formats.table import counted
from taxotune.datasets.formulas import ROW_COLUMN
from taxotune.errors import InputError
from taxotune.inference.reader import TextSource
from taxotune.labelling.active_learning import candidates_wanted, pick
from taxotune.labelling.audit import Audit, audit_rows
from taxotune.labelling.out_of_fold import OutOfFold, score_every_row
from taxotune.labelling.pool import read_pool, worksheet
from taxotune.storage.audit_folder import AuditFolder
from taxotune.storage.claims import claimed_files
from taxotune.storage.folder import Folder, Location, StorageError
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
    model: Location,
    texts: TextSource,
    out: Location | None = None,
    *,
    count: int,
    labelled: Sources = None,
    force: bool = False,
    **options: Any,
) -> pd.DataFrame:
    """The `count` rows to label next, the most useful first. `out` is a .csv file.

    The training and test texts of the model's sweep are skipped, and so are those of `labelled`.
    """
    if isinstance(count, bool) or not hasattr(count, "__index__") or count < 1:
        raise InputError(f"--count is {count!r}, but must be a whole number from 1.")
    checked_kind(out, (".csv",))
    sources = [texts, *listed(labelled)]
    with claimed_output("suggest", out, model, sources, options, force=force) as file:
        loaded = load(model)
        manifest = loaded.predictor.manifest
        training = TrainingTexts.of(model, loaded, labelled)
        if not training.are_known:
            warnings.warn(
                f"{Folder.at(model)} is not in its sweep, so its training texts are not known. "
                "To skip them, give --labelled FILE or DIR.",
                stacklevel=2,
            )
        pieces = loaded.reader.pieces(texts, options)
        known = training.labelled_fingerprints()
        pool = read_pool(pieces, loaded.reader.options(options), known, candidates_wanted(count))
        if not pool.candidates:
            raise InputError(
                " ".join(["No text is left to label.", *pool.notes, "Give new texts."])
            )
        for note in pool.notes:
            warnings.warn(note, stacklevel=2)
        if len(pool.candidates) < count:
            found = counted(len(pool.candidates), "text")
            warnings.warn(f"Found only {found} to label.", stacklevel=2)
        places = pick(loaded.predictor, [row for row, _ in pool.candidates], count)
        sheet = worksheet(pool.columns, [pool.candidates[place] for place in places], manifest)
        names = [name for name, _ in sheet]
        rows = list(zip(*(c for _, c in sheet), strict=True))
        if file:
            no_header = manifest.options.no_header
            file.write([csv_bytes(None if no_header else names, rows, is_read_back=not no_header)])
    return pd.DataFrame(rows, columns=names).astype({ROW_COLUMN: int})
