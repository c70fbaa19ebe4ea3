"""Choosing between int8 and float32, and comparing an export with its original."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from taxotune.datasets.rows import Row
from taxotune.inference.export.conversion import exported, has_new_graph, likely_cost, made_up_rows
from taxotune.inference.predictor import Predictor
from taxotune.inference.timing import seconds_alone
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.scores import Metric
from taxotune.metrics.tree_scores import Scores
from taxotune.storage.files import Files
from taxotune.storage.model_folder import Manifest

MOST_COST = 0.005


@dataclass(frozen=True)
class _Answers:
    predictor: Predictor
    rows: list[Row]

    @cached_property
    def probabilities(self) -> Scores:
        return self.predictor.probabilities(self.rows)

    @cached_property
    def judged(self) -> Predictions:
        return Predictions.of(
            self.predictor.task, self.rows, self.predictor.decode(self.probabilities)
        )

    @property
    def metric(self) -> str:
        return "accuracy" if self.predictor.task.single_path else "micro_f1"

    @property
    def score(self) -> float:
        judged = self.judged
        return Metric(self.metric).against(judged.gold, judged.taxonomy)(judged.predicted)


def chosen_export(
    original: Predictor, check_rows: list[Row], *, float32: bool
) -> tuple[Manifest, list[Files], dict[str, Any]]:
    """The manifest, each member's files, and the figures that `export` returns."""
    before = _Answers(original, check_rows or made_up_rows(original.manifest))
    labelled, cost = any(row.labels for row in check_rows), None
    # Timed first, since tracing moves the original off a GPU.
    figures: dict[str, Any] = {"seconds": {"original": seconds_alone(original, before.rows)}}
    probabilities = before.probabilities
    for int8 in (False,) if float32 else (True, False):
        manifest, files = exported(original, int8=int8)
        after = _Answers(Predictor.restore(manifest, files), before.rows)
        if not (int8 and has_new_graph(original.manifest, manifest)):
            break
        if labelled:
            cost = round(before.score - after.score, 6)
        else:
            cost = likely_cost(probabilities, after.probabilities, original.task)
        if cost <= MOST_COST:
            break
    figures["seconds"]["exported"] = seconds_alone(after.predictor, after.rows)
    numbers = "int8" if any(m.exported == "int8" for m in manifest.members) else "float32"
    figures |= {"numbers": numbers, "int8_cost": cost, "check": None}
    if check_rows:
        differs = (before.judged.predicted != after.judged.predicted).sum(axis=1) > 0
        figures["check"] = {"rows": len(check_rows), "agreement": float(1 - differs.mean())}
    if labelled:
        figures["check"] |= {"metric": before.metric, "original": before.score}
        figures["check"]["exported"] = after.score
    return manifest, files, figures
