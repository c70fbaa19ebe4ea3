"""Making a model fit for production: without torch, or quicker."""

import time
import warnings
from typing import Any

from taxotune.analysis.export_choice import chosen_export
from taxotune.api.models import load
from taxotune.corpus.extras import read_unlabelled
from taxotune.corpus.rows import Row
from taxotune.errors import InputError, Note
from taxotune.models.exporting import check_exportable
from taxotune.models.model import Model, Texts
from taxotune.store.folder import Folder, Location
from taxotune.store.keywords import options_with
from taxotune.store.model_folder import read_manifest, write_manifest
from taxotune.store.sweep_folder import SweepFolder, check_vacant


def export(
    model: Location,
    out: Location,
    *,
    float32: bool = False,
    check: Texts | None = None,
    **options: Any,
) -> dict[str, Any]:
    """Write a model that needs no torch to the new folder `out`, and return how it compares.

    Its encoders are in int8 unless that costs over half a point. The cost is measured on `check`
    where that has labels, and estimated otherwise. The data options describe `check`.
    """
    source, target = Folder.at(model), Folder.at(out)
    check_exportable(read_manifest(source), str(model))
    check_vacant(target, "exported model")
    loaded = load(model)
    rows = [] if check is None else _rows_to_check(loaded, check, options)
    manifest, files, figures = chosen_export(loaded._predictor, rows, float32=float32)
    for member, own in zip(manifest.members, files, strict=True):
        (target / member.folder).write_all(own)
    write_manifest(target, manifest)
    folders = {"original": source, "exported": target}
    return figures | {"bytes": {name: sum(one.sizes().values()) for name, one in folders.items()}}


def distill(
    folder: Location,
    out: Location,
    *,
    max_predict_time: str | float,
    unlabelled: Texts | None = None,
    budget: str | float = "5m",
    **options: Any,
) -> dict[str, Any]:
    """Write a quick model, taught by a sweep's best, to the new folder `out`; return both scores.

    Without `unlabelled` it uses the sweep's own such texts. The data options describe that file.
    """
    started = time.monotonic()
    from taxotune.tuning.distilling.course import distill_sweep
    from taxotune.tuning.settings import parse_duration

    limit, seconds = parse_duration(max_predict_time), parse_duration(budget)
    sweep, target = SweepFolder.open(folder), Folder.at(out)
    check_vacant(target, "distilled model")
    data, rows = sweep.data, sweep.data.unlabelled
    if unlabelled is not None:
        own = options_with(options, data.options)
        rows, notes = read_unlabelled(unlabelled, own, data.rows + data.test_rows)
        for note in notes:
            warnings.warn(note, Note, stacklevel=2)
    return distill_sweep(sweep, target, rows, limit, started, seconds)


def _rows_to_check(model: Model, source: Any, options: dict[str, Any]) -> list[Row]:
    try:
        return model._corpus(source, options).rows
    except InputError:
        # Texts alone will do, unless the user has said where the labels are.
        if any(options.get(name) for name in ("label", "levels", "one_hot")):
            raise
    if not (rows := model._rows(source, options)):
        raise InputError("--check has no texts. Give a file of texts, with labels if you can.")
    return rows
