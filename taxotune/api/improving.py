"""The loop that improves the data: audit the labels, label more, and compare the models."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from taxotune.analysis.data_loop.audit import Audit, audit_rows
from taxotune.analysis.data_loop.held_out import score_every_row
from taxotune.analysis.data_loop.picking import candidates_wanted, pick
from taxotune.analysis.data_loop.pool import read_pool, worksheet
from taxotune.analysis.data_loop.two_models import Side, compare_sides
from taxotune.api import outputs
from taxotune.api.models import load
from taxotune.corpus import fingerprints
from taxotune.corpus.formats.table import counted
from taxotune.corpus.formulas import ROW_COLUMN, looks_guarded
from taxotune.corpus.options import DataOptions
from taxotune.corpus.reading import Source, read_corpus
from taxotune.corpus.rows import Row
from taxotune.corpus.taxonomy import caseless
from taxotune.errors import InputError
from taxotune.models.model import Model, Texts
from taxotune.scoring.metrics import Metric
from taxotune.store.audit_folder import AuditFolder
from taxotune.store.folder import Folder, Location, StorageError
from taxotune.store.model_folder import Manifest
from taxotune.store.sweep_folder import SweepFolder
from taxotune.store.tables import csv_bytes
from taxotune.store.yaml_files import folder_and_name

_LEAST_AUDIT_SECONDS, _MOST_AUDIT_SECONDS = 180, 1800
_AUDIT_HEADER = b"row,text,given,suggested,score"


def audit(
    folder: Location, out: Location | None = None, *, budget: str | float | None = None
) -> Audit:
    """Rank a sweep's rows by how likely their labels are wrong. `out` is a .csv file.

    `budget` is the time for scoring the rows that the sweep never held out.
    """
    from taxotune.search_spaces.encoders import Encoder
    from taxotune.tuning.dataset import context_of
    from taxotune.tuning.settings import SweepSettings, parse_duration
    from taxotune.tuning.settings_files import validated

    sweep = SweepFolder.open(folder)
    outputs.checked_kind(out, (".csv",), sweep.settings["data"])
    _refuse_to_overwrite_labels(out, sweep.data.options)
    usual = min(max(sweep.progress().elapsed, _LEAST_AUDIT_SECONDS), _MOST_AUDIT_SECONDS)
    seconds = usual if budget is None else parse_duration(budget)
    encoders = [Encoder(**encoder) for encoder in sweep.description["encoders"]]
    context = context_of(validated(SweepSettings, sweep.settings, folder), sweep.data, encoders)
    held_out = score_every_row(sweep, context, seconds)
    found = audit_rows(sweep, held_out)
    if out is not None:
        for name, table in audit_files(found, out).items():
            outputs.write(name, [csv_bytes(table.columns, table.itertuples(index=False))])
    if len(sweep.data.split.validation_rows()) < len(sweep.data.rows):
        from taxotune.api.results import report

        try:
            AuditFolder(sweep).put_labels(held_out.labels)
            report(folder)
        except StorageError as error:
            found.notes.append(f"The report's confusions stay as they were. {error}")
    return found


def audit_files(found: Audit, out: Location) -> dict[str, pd.DataFrame]:
    """An empty table is written too, so that no finding of an earlier audit outlasts its fix."""
    start, dot, kind = str(out).rpartition(".")
    beside = {
        "near-duplicates": found.near_duplicates,
        "overlapping-labels": found.overlapping_labels,
    }
    if len(found.validation_suspects):
        beside["validation"] = found.validation_suspects
    return {str(out): found.suspects} | {f"{start}-{n}{dot}{kind}": t for n, t in beside.items()}


def suggest(
    model: Location,
    texts: Texts,
    out: Location | None = None,
    *,
    count: int,
    labelled: Source | Sequence[Source] | None = None,
    **options: Any,
) -> pd.DataFrame:
    """The `count` rows to label next, the most useful first. `out` is a .csv file.

    The model's own training and test texts are skipped, and so are those of `labelled`.
    """
    if isinstance(count, bool) or not hasattr(count, "__index__") or count < 1:
        raise InputError(f"--count is {count!r}, but must be a whole number from 1.")
    outputs.checked_kind(out, (".csv",), texts)
    loaded = load(model)
    manifest = loaded._predictor.manifest
    _refuse_to_overwrite_labels(out, manifest.options)
    known = _known_texts(model, manifest, warn=labelled is None)
    for source in labelled if isinstance(labelled, list | tuple) else [labelled]:
        if source is not None:
            known |= {fingerprints.fingerprint(row.text) for row in loaded._rows(source, {})}
    pieces = loaded._pieces(texts, options)
    pool = read_pool(pieces, loaded._options(options), known, candidates_wanted(count))
    if not pool.candidates:
        raise InputError(" ".join(["No text is left to label.", *pool.notes, "Give new texts."]))
    for note in pool.notes:
        warnings.warn(note, stacklevel=2)
    if len(pool.candidates) < count:
        warnings.warn(f"Found only {counted(len(pool.candidates), 'text')} to label.", stacklevel=2)
    places = pick(loaded._predictor, [row for row, _ in pool.candidates], count)
    sheet = worksheet(pool.columns, [pool.candidates[place] for place in places], manifest)
    names, rows = [name for name, _ in sheet], list(zip(*(c for _, c in sheet), strict=True))
    if out is not None:
        # Reading takes one apostrophe off, so a text that came with one gets a second.
        guarded = ([f"'{cell}" if looks_guarded(cell) else cell for cell in row] for row in rows)
        has_header = not manifest.options.no_header
        outputs.write(out, [csv_bytes(names, guarded) if has_header else csv_bytes(None, rows)])
    return pd.DataFrame(rows, columns=names).astype({ROW_COLUMN: int})


def _known_texts(model: Location, manifest: Manifest, *, warn: bool) -> set[int]:
    if manifest.trained_on:
        return set().union(*map(fingerprints.unpacked, (manifest.trained_on, manifest.tested_on)))
    # A model of format 1 knows none, but may still lie in its sweep's `model` or `models`.
    above = str(Folder.at(model))
    for _ in range(2):
        above = str(folder_and_name(above)[0])
        try:
            data = SweepFolder.open(above).data
        except InputError:
            continue
        if data.task.to_json() == manifest.task.to_json():
            return {fingerprints.fingerprint(row.text) for row in data.rows + data.test_rows}
    if warn:
        warnings.warn(
            f"{model} does not know its training texts. To skip them, give --labelled FILE.",
            stacklevel=3,
        )
    return set()


def _refuse_to_overwrite_labels(out: Location | None, options: DataOptions) -> None:
    if out is None:
        return
    folder, name = folder_and_name(out)
    try:
        if not folder.has(name) or folder.read(name, len(_AUDIT_HEADER)) == _AUDIT_HEADER:
            return
        read_corpus(out, replace(options, hierarchy=None, rationale=None))
    except (InputError, OSError):
        return
    raise InputError(f"--out {out} holds labelled rows, which would be lost. Give another name.")


def compare(
    model_a: Location,
    model_b: Location,
    data: Source,
    *,
    metric: str | None = None,
    fail_if_worse: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Two models on one labelled file. `difference` is b's score less a's, with its `interval`.

    With `fail_if_worse`, a loss beyond noise raises `AssertionError`.
    """
    metric = (metric or "micro_f1").casefold()
    parsed, models = Metric.parse(metric), [load(model_a), load(model_b)]
    read, notes = _same_rows(models, data, options)
    a, b = (Side.of(m._predictor, rows, parsed) for m, rows in zip(models, read, strict=True))
    depth = min(len(side.judged.taxonomy.levels) for side in (a, b))
    if (parsed.level or 0) > depth:
        raise InputError(
            f"--metric {metric} names a level that the labels lack: they have {depth}."
        )
    found = {"metric": metric, **compare_sides(a, b, parsed), "notes": notes}
    found["megabytes"] = {
        name: sum(Folder.at(model).sizes().values()) / 1e6
        for name, model in {"a": model_a, "b": model_b}.items()
    }
    if fail_if_worse and found["verdict"] == "worse":
        raise AssertionError(
            f"{model_b} is worse than {model_a}, by {-found['difference']:.4f} in {metric}."
        )
    return found


def _same_rows(
    models: list[Model], data: Source, options: dict[str, Any]
) -> tuple[list[list[Row]], list[str]]:
    """Each model reads the file with its own options, as `evaluate` would."""
    corpora = [model._corpus(data, options) for model in models]
    shared = set.intersection(*({row.position for row in corpus.rows} for corpus in corpora))
    if not shared:
        raise InputError("No row has a text and a label for both models. Set --text and --label.")
    first, second = ([row for row in one.rows if row.position in shared] for one in corpora)
    notes = [note for corpus in corpora for note in corpus.notes] + [
        f"Skipped {counted(rows, 'row')}: {reason}."
        for corpus in corpora
        for reason, rows in corpus.skipped.items()
    ]
    if any(
        set(map(caseless, a.labels)) != set(map(caseless, b.labels))
        for a, b in zip(first, second, strict=True)
    ):
        notes.append(
            "The models read different labels from the file, so each is judged by its own. "
            "To judge both by the same, give --label or --levels."
        )
    for name, rows, model in zip("AB", (first, second), models, strict=True):
        trained_on = fingerprints.unpacked(model._predictor.manifest.trained_on)
        if seen := sum(fingerprints.fingerprint(row.text) in trained_on for row in rows):
            notes.append(f"Model {name} trained on {seen:,} of these texts, which flatters it.")
    return [first, second], list(dict.fromkeys(notes))
