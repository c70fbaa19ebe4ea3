"""Judging a model on labelled rows."""

from typing import Any

import numpy as np

from taxotune.analysis.contenders import Judged
from taxotune.corpus.rows import Row
from taxotune.models.abstaining import verdicts
from taxotune.models.predictor import Predictor
from taxotune.scoring.metrics import summarise
from taxotune.scoring.sureness import calibration_error, sureness


def evaluation(predictor: Predictor, rows: list[Row], precision: float | None) -> dict[str, Any]:
    task, chosen, sure, accepted = predictor.task, [], [], []
    for scored in predictor.scored(rows):
        chosen.append(scored.chosen)
        sure.append(sureness(scored.probabilities, scored.chosen, task)[:, -1])
        if precision:
            accepted.append(verdicts(predictor, scored, precision).accepted)
    judged = Judged.of(task, rows, np.vstack(chosen))
    right = (judged.gold != judged.predicted).sum(axis=1) == 0
    figures = summarise(judged.gold, judged.predicted, judged.taxonomy)
    figures["calibration_error"] = calibration_error(np.concatenate(sure), right)
    if precision:
        kept = right[np.concatenate(accepted)]
        figures["coverage"] = len(kept) / len(rows)
        figures["accepted_accuracy"] = float(kept.mean()) if len(kept) else None
    unseen = judged.taxonomy.nodes[len(task.taxonomy) :]
    return figures | {"unseen_labels": [list(node) for node in unseen]}
