"""Making a model fit for production: without torch, or quicker."""

import time
import warnings
from itertools import compress
from typing import Any

from taxotune.analysis.training_texts import TrainingTexts
from taxotune.api.predicting import load
from taxotune.datasets.extras import read_unlabelled
from taxotune.datasets.formats.files import rereadable
from taxotune.datasets.rows import Row
from taxotune.errors import InputError, Note
from taxotune.inference.export.conversion import check_exportable
from taxotune.inference.export.quantization import chosen_export
from taxotune.inference.model import Model
from taxotune.inference.reader import TextSource, refuse_label_map
from taxotune.storage.claims import claimed_folder, write_model
from taxotune.storage.folder import Folder, Location
from taxotune.storage.keywords import options_with
from taxotune.storage.model_folder import read_manifest
from taxotune.storage.sweep_folder import SweepFolder


def export(
    model: Location,
    out: Location,
    *,
    float32: bool = False,
    check: TextSource | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Write a model that needs no torch to the new folder `out`, and return how it compares.

    Its encoders are in int8 unless that costs over half a point. The cost is measured on `check`
    where that has labels, and estimated otherwise. The data options describe `check`.
    """
    refuse_label_map(options)
    with claimed_folder(out, "exported model", [check]) as target:
        check_exportable(read_manifest(Folder.at(model)), str(model))
        loaded = load(model)
        rows = [] if check is None else _rows_to_check(model, loaded, rereadable(check), options)
        manifest, files, figures = chosen_export(loaded.predictor, rows, float32=float32)
        write_model(target, manifest, files)
    folders = {"original": Folder.at(model), "exported": Folder.at(out)}
    return figures | {"bytes": {name: sum(one.sizes().values()) for name, one in folders.items()}}


def distill(
    folder: Location,
    out: Location,
    *,
    max_predict_time: str | float,
    unlabelled: TextSource | None = None,
    budget: str | float = "5m",
    **options: Any,
) -> dict[str, Any]:
    """Write a quick model, taught by a sweep's best, to the new folder `out`; return both scores.

    Without `unlabelled` it uses the sweep's own such texts. The data options describe that file.
    """
    started = time.monotonic()
    from taxotune.storage.settings import parse_duration
    from taxotune.tuning.distill.distill import distill_sweep

    limit = parse_duration(max_predict_time)
    seconds = parse_duration(budget)
    refuse_label_map(options)
    with claimed_folder(out, "distilled model", [unlabelled]) as target:
        sweep = SweepFolder.open(folder)
        data = sweep.data
        rows = sweep.data.unlabelled
        if unlabelled is not None:
            own = options_with(options, data.options)
            rows, notes = read_unlabelled(unlabelled, own, data.rows + data.test_rows)
            for note in notes:
                warnings.warn(note, Note, stacklevel=2)
        return distill_sweep(sweep, target, rows, limit, started, seconds)


def _rows_to_check(
    place: Location, model: Model, source: Any, options: dict[str, Any]
) -> list[Row]:
    corpus = model.reader.corpus_if_labelled(source, options)
    if corpus is None:
        rows = [row for row in model.reader.rows(source, options) if row.text.strip()]
        if not rows:
            raise InputError("--check has no texts. Give a file of texts, with labels if you can.")
        return rows
    seen = TrainingTexts.of(place, model).hold(corpus.rows)
    notes = corpus.remarks()
    if seen.any():
        notes.append(f"--check: rows that repeat a training text are not scored: {seen.sum():,}.")
    for note in notes:
        warnings.warn(note, Note, stacklevel=3)
    # Training texts can still show whether the two models agree.
    return list(compress(corpus.rows, ~seen)) or [row._replace(labels=()) for row in corpus.rows]
