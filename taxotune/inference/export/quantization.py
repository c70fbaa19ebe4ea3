"""Choosing between int8 and float32, and comparing an export with its original."""

import warnings
from typing import Any

from taxotune.datasets.rows import Row
from taxotune.errors import InputError, Note
from taxotune.inference.export.conversion import exported, has_new_graph, likely_cost, made_up_rows
from taxotune.inference.model_run import run_model
from taxotune.inference.predictor import Predictor
from taxotune.inference.timing import seconds_alone
from taxotune.metrics.scores import Metric
from taxotune.storage.files import Files
from taxotune.storage.model_folder import Manifest

MOST_COST = 0.005


def chosen_export(
    original: Predictor, check_rows: list[Row], *, float32: bool
) -> tuple[Manifest, list[Files], dict[str, Any]]:
    """The manifest, each member's files, and the figures that `export` returns."""
    rows = check_rows or made_up_rows(original.manifest)
    labelled = any(row.labels for row in check_rows)
    metric_name = "accuracy" if original.task.single_path else "micro_f1"
    metric = Metric(metric_name)
    # The original runs first, since tracing moves it off a GPU.
    seconds = {"original": seconds_alone(original, rows)}
    before = run_model(original, rows, with_probabilities=not labelled)
    cost = None
    for int8 in (False,) if float32 else (True, False):
        try:
            manifest, files = exported(original, int8=int8)
        except InputError as error:
            if cost is None:
                raise
            # A graph may hold 2 GiB, which a large encoder passes only in float32.
            warnings.warn(f"The export stays in int8. In float32: {error}", Note, stacklevel=1)
            break
        export = Predictor.restore(manifest, files)
        after = run_model(export, rows, with_probabilities=not labelled)
        if not (int8 and has_new_graph(original.manifest, manifest)):
            break
        if labelled:
            cost = round(before.predictions.score(metric) - after.predictions.score(metric), 6)
        else:
            cost = likely_cost(before.probabilities, after.probabilities, original.task)
        if cost <= MOST_COST:
            break
    seconds["exported"] = seconds_alone(export, rows)
    check: dict[str, Any] = {}
    if check_rows:
        differs = (before.predictions.predicted != after.predictions.predicted).sum(axis=1) > 0
        check["rows"] = len(check_rows)
        check["agreement"] = float(1 - differs.mean())
    if labelled:
        check["metric"] = metric_name
        check["original"] = before.predictions.score(metric)
        check["exported"] = after.predictions.score(metric)
    numbers = "int8" if any(member.exported == "int8" for member in manifest.members) else "float32"
    figures = {"seconds": seconds, "numbers": numbers, "int8_cost": cost, "check": check or None}
    return manifest, files, figures
