"""Two models on the same labelled rows: which is better, where, and at what cost."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from taxotune.analysis.contenders import Judged
from taxotune.analysis.data_loop.confusions import written_labels
from taxotune.corpus.rows import Row
from taxotune.corpus.taxonomy import caseless
from taxotune.models.predictor import Predictor
from taxotune.scoring.metrics import Metric, exactly_right, summarise
from taxotune.scoring.ranking import top_ends


@dataclass(frozen=True)
class Side:
    predictor: Predictor
    rows: Sequence[Row]
    judged: Judged
    seconds: float

    @classmethod
    def of(cls, predictor: Predictor, rows: list[Row], metric: Metric) -> "Side":
        # The first text pays for what a model prepares once.
        predictor.raw_scores(rows[:1])
        started = time.perf_counter()
        chosen = predictor.decode(probabilities := predictor.probabilities(rows))
        seconds = time.perf_counter() - started
        top = top_ends(probabilities, predictor.task, metric.k)[0] if metric.ranks else None
        return cls(predictor, rows, Judged.of(predictor.task, rows, chosen, top), seconds)

    @property
    def right(self) -> np.ndarray:
        return exactly_right(self.judged.gold, self.judged.predicted)

    def labels_beyond(self, other: "Side") -> list[list[str]]:
        own, others = self.predictor.task.taxonomy, other.predictor.task.taxonomy
        return [list(node) for node in sorted(own.nodes) if node not in others]


def compare_sides(a: Side, b: Side, metric: Metric) -> dict[str, Any]:
    first, second = a.judged.estimate(metric), b.judged.estimate(metric)
    gain = second.minus(first)
    low, high = gain.interval
    changes = _changes(a, b)
    return {
        "rows": len(a.rows),
        "a": first.value,
        "b": second.value,
        "difference": gain.value,
        "interval": [low, high],
        "verdict": "worse" if high < 0 else "better" if low > 0 else "tie",
        "categories": _categories(a.judged, b.judged),
        "fixed": [change["row"] for change in changes if change["fixed"]],
        "broken": [change["row"] for change in changes if not change["fixed"]],
        "changes": changes,
        "labels_only_in": {"a": a.labels_beyond(b), "b": b.labels_beyond(a)},
        "texts_per_second": {"a": len(a.rows) / a.seconds, "b": len(b.rows) / b.seconds},
    }


def _categories(a: Judged, b: Judged) -> list[dict[str, Any]]:
    """F1 of each label that the rows have or either model gives, the largest gain first."""
    found: dict[tuple[str, ...], dict[str, Any]] = {}
    for name, judged in {"a": a, "b": b}.items():
        for one in summarise(judged.gold, judged.predicted, judged.taxonomy)["categories"]:
            if one["support"] or one["predicted"]:
                unscored = {"label": one["label"], "support": one["support"], "a": 0.0, "b": 0.0}
                found.setdefault(caseless(one["label"]), unscored)[name] = one["f1"]
    categories = [one | {"difference": one["b"] - one["a"]} for one in found.values()]
    return sorted(categories, key=lambda one: -one["difference"])


def _changes(a: Side, b: Side) -> list[dict[str, Any]]:
    """The rows that just one of the models gets right."""
    right = b.right
    changed = np.flatnonzero(a.right != right).tolist()
    gold = written_labels(b.judged.gold[changed], b.judged.taxonomy)
    by_a, by_b = (written_labels(s.judged.predicted[changed], s.judged.taxonomy) for s in (a, b))
    return [
        {
            "row": b.rows[index].position,
            "text": b.rows[index].text,
            "fixed": bool(right[index]),
            "label": label,
            "a": first,
            "b": second,
        }
        for index, label, first, second in zip(changed, gold, by_a, by_b, strict=True)
    ]
