"""Judging a model on labelled rows."""

from typing import Any

from taxotune.datasets.label_map import LabelMap
from taxotune.datasets.rows import Row
from taxotune.inference.model_run import run_model
from taxotune.inference.predictor import Predictor
from taxotune.metrics.confidence import calibration_error
from taxotune.metrics.ranking import REPORTED_RANKS, summarise_ranking
from taxotune.metrics.scores import summarise


def evaluation(
    predictor: Predictor,
    rows: list[Row],
    precision: float | None,
    label_map: LabelMap | None = None,
) -> dict[str, Any]:
    run = run_model(
        predictor,
        rows,
        ranks=max(REPORTED_RANKS),
        precision=precision,
        label_map=label_map,
        with_confidence=True,
    )
    found = run.predictions
    figures = summarise(found.gold, found.predicted, found.taxonomy)
    assert found.top is not None
    figures |= summarise_ranking(found.top, found.gold, found.taxonomy)
    figures["calibration_error"] = calibration_error(run.confidence, found.right)
    if precision:
        kept = found.right[run.accepted]
        figures["coverage"] = len(kept) / len(rows)
        figures["accepted_accuracy"] = float(kept.mean()) if len(kept) else None
    unseen = found.taxonomy.nodes[len(run.known_labels) :]
    return figures | {"unseen_labels": [list(node) for node in unseen]}
