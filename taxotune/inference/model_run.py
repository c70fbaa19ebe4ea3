"""From a model and labelled rows to the `Predictions` that every score is taken from."""

import time
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from taxotune.datasets.label_map import LabelMap
from taxotune.datasets.matrices import stack
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import Taxonomy
from taxotune.inference.abstaining import accept_decisions
from taxotune.inference.predictor import Predictor
from taxotune.metrics.confidence import confidence_by_level
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.ranking import top_ends
from taxotune.metrics.tree_scores import Scores


@dataclass(frozen=True)
class ModelRun:
    """One model's answers to some rows."""

    rows: list[Row]
    predictions: Predictions
    known_labels: Taxonomy
    """Those that the model can give, under their mapped names."""
    seconds: float
    accepted: NDArray[np.bool_]
    confidence: NDArray
    """These two have an entry for each row, and are empty unless they were asked for."""
    probabilities: Scores | None


def run_model(
    predictor: Predictor,
    rows: list[Row],
    *,
    ranks: int = 0,
    precision: float | None = None,
    label_map: LabelMap | None = None,
    with_confidence: bool = False,
    with_probabilities: bool = False,
) -> ModelRun:
    """`ranks` asks for a ranking that deep, and `precision` for the rows that are accepted.

    `label_map` is for the model's answers. The labels of `rows` have gone through it already.
    """
    task = predictor.task
    label_map = label_map or LabelMap()
    chosen = []
    tops = []
    probabilities = []
    accepted: list[bool] = []
    confidence: list[np.floating] = []
    started = time.perf_counter()
    for scored in predictor.scored(rows):
        chosen.append(scored.chosen)
        if ranks:
            tops.append(top_ends(scored.probabilities, task, ranks)[0])
        if precision:
            accepted.extend(accept_decisions(predictor, scored, precision).accepted)
        if with_confidence:
            confidence.extend(confidence_by_level(scored.probabilities, scored.chosen, task)[:, -1])
        if with_probabilities:
            probabilities.append(scored.probabilities)
    seconds = time.perf_counter() - started
    top = stack(tops) if ranks else None
    stacked = stack(probabilities) if with_probabilities else None
    by_label = None if task.wide else stacked
    return ModelRun(
        rows=rows,
        predictions=Predictions.of(task, rows, stack(chosen), top, label_map, by_label),
        known_labels=label_map.applied_to(task.taxonomy),
        seconds=seconds,
        accepted=np.array(accepted, dtype=bool),
        confidence=np.array(confidence),
        probabilities=stacked,
    )
