"""Judging a model on labelled rows."""

from typing import Any

import numpy as np

from taxotune.datasets.label_map import LabelMap
from taxotune.datasets.matrices import stack
from taxotune.datasets.rows import Row
from taxotune.inference.abstaining import accept_decisions
from taxotune.inference.predictor import Predictor
from taxotune.metrics.confidence import calibration_error, confidence_by_level
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.ranking import REPORTED_RANKS, summarise_ranking, top_ends
from taxotune.metrics.scores import summarise


def evaluation(
    predictor: Predictor,
    rows: list[Row],
    precision: float | None,
    label_map: LabelMap | None = None,
) -> dict[str, Any]:
    task, chosen, tops, sure, accepted = predictor.task, [], [], [], []
    for scored in predictor.scored(rows):
        chosen.append(scored.chosen)
        tops.append(top_ends(scored.probabilities, task, max(REPORTED_RANKS))[0])
        sure.append(confidence_by_level(scored.probabilities, scored.chosen, task)[:, -1])
        if precision:
            accepted.append(accept_decisions(predictor, scored, precision).accepted)
    label_map = label_map or LabelMap()
    judged = Predictions.of(task, rows, stack(chosen), stack(tops), label_map)
    right = judged.right
    figures = summarise(judged.gold, judged.predicted, judged.taxonomy)
    assert judged.top is not None
    figures |= summarise_ranking(judged.top, judged.gold, judged.taxonomy)
    figures["calibration_error"] = calibration_error(np.concatenate(sure), right)
    if precision:
        kept = right[np.concatenate(accepted)]
        figures["coverage"] = len(kept) / len(rows)
        figures["accepted_accuracy"] = float(kept.mean()) if len(kept) else None
    unseen = judged.taxonomy.nodes[len(label_map.applied_to(task.taxonomy)) :]
    return figures | {"unseen_labels": [list(node) for node in unseen]}
