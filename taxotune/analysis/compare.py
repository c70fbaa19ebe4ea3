"""Two models on the same labelled rows: which is better, where, and at what cost."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxotune.analysis.confusions import written_labels
from taxotune.datasets.taxonomy import caseless
from taxotune.errors import InputError
from taxotune.inference.model_run import ModelRun
from taxotune.metrics.bootstrap import Estimate, mean_estimate
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.scores import Metric, summarise


def compare_runs(
    a: ModelRun, b: ModelRun, metric: Metric, precision: float | None
) -> dict[str, Any]:
    every_row = np.ones(len(a.rows), dtype=bool)
    found = _judged_on(every_row, a, b, metric, precision)
    only_in = {"a": _labels_beyond(a, b), "b": _labels_beyond(b, a)}
    known_to_both = _known_to_both(a, b)
    if not known_to_both.any():
        raise InputError(
            "No row has labels that both models know, so they cannot be compared. If labels were "
            "renamed or merged, give --label-map."
        )
    # Gains on new labels can hide a loss on the old ones.
    shared = None if known_to_both.all() else _judged_on(known_to_both, a, b, metric, precision)
    verdict = found["verdict"]
    if shared and shared["verdict"] == "worse":
        verdict = "worse"
    elif verdict == "better" and only_in["a"]:
        # A label that is gone may have been renamed or merged, and then was no wrong answer.
        fair = known_to_both & ~_gives_a_label_that_is_gone(a, b)
        if not fair.any() or _judged_on(fair, a, b, metric, None)["verdict"] != "better":
            verdict = "tie"
    changes = _changes(a, b)
    return found | {
        "verdict": verdict,
        "shared_labels": shared,
        "categories": _categories(a.predictions, b.predictions),
        "fixed": [change["row"] for change in changes if change["fixed"]],
        "broken": [change["row"] for change in changes if not change["fixed"]],
        "changes": changes,
        "labels_only_in": only_in,
        "texts_per_second": {"a": len(a.rows) / a.seconds, "b": len(b.rows) / b.seconds},
    }


def is_worse_if_renamed(a: ModelRun, b: ModelRun) -> bool:
    """Whether b loses, should the labels that only a has be old names for those that only b has."""
    known_to_both = _known_to_both(a, b)
    known_to_b = np.array([all(path in b.known_labels for path in row.labels) for row in b.rows])
    renamed = known_to_b & ~known_to_both & _gives_a_label_that_is_gone(a, b)
    if not renamed.any():
        return False
    rows = known_to_both | renamed
    groups = b.predictions.take(rows).groups
    right_by_a = (a.predictions.right | renamed)[rows]
    right_by_b = b.predictions.right[rows]
    first = mean_estimate(right_by_a.astype(float), groups)
    second = mean_estimate(right_by_b.astype(float), groups)
    return _paired(first, second)["verdict"] == "worse"


def _labels_beyond(run: ModelRun, other: ModelRun) -> list[list[str]]:
    return [list(node) for node in sorted(run.known_labels.nodes) if node not in other.known_labels]


def _known_to_both(a: ModelRun, b: ModelRun) -> NDArray[np.bool_]:
    labels = (first.labels + second.labels for first, second in zip(a.rows, b.rows, strict=True))
    return np.array(
        [all(path in a.known_labels and path in b.known_labels for path in own) for own in labels]
    )


def _gives_a_label_that_is_gone(a: ModelRun, b: ModelRun) -> NDArray[np.bool_]:
    gone = [a.predictions.taxonomy.column(tuple(path)) for path in _labels_beyond(a, b)]
    return a.predictions.predicted[:, gone].sum(axis=1) > 0


def _judged_on(
    rows: NDArray[np.bool_], a: ModelRun, b: ModelRun, metric: Metric, precision: float | None
) -> dict[str, Any]:
    first = a.predictions.take(rows)
    second = b.predictions.take(rows)
    found = {"rows": int(rows.sum()), **_paired(first.estimate(metric), second.estimate(metric))}
    if not precision:
        return found | {"accepted": None}
    accepted = _acceptance((first, a.accepted[rows]), (second, b.accepted[rows]), precision)
    verdict = "worse" if accepted["verdict"] == "worse" else found["verdict"]
    return found | {"accepted": accepted, "verdict": verdict}


def _paired(first: Estimate, second: Estimate) -> dict[str, Any]:
    gain = second.minus(first)
    low, high = gain.interval
    return {
        "a": first.value,
        "b": second.value,
        "difference": gain.value,
        "interval": [low, high],
        "verdict": _verdict(low, high),
    }


def _verdict(low: float, high: float) -> str:
    if high < 0:
        return "worse"
    if low > 0:
        return "better"
    return "tie"


def _acceptance(
    a: tuple[Predictions, NDArray], b: tuple[Predictions, NDArray], precision: float
) -> dict[str, Any]:
    """The share of rows that each accepts and gets right. Keeping the precision comes first."""
    useful = []
    coverage = {}
    misses = {}
    accuracy: dict[str, Any] = {}
    for name, (predictions, accepted) in {"a": a, "b": b}.items():
        useful.append(
            mean_estimate((predictions.right & accepted).astype(float), predictions.groups)
        )
        coverage[name] = float(accepted.mean())
        accuracy[name] = None
        misses[name] = False
        if accepted.any():
            kept = predictions.take(accepted)
            right = mean_estimate(kept.right.astype(float), kept.groups)
            accuracy[name] = right.value
            misses[name] = right.interval[1] < precision
    found = _paired(*useful)
    if misses["b"] and (accuracy["a"] is None or accuracy["b"] < accuracy["a"]):
        found["verdict"] = "worse"
    elif misses["a"] and not misses["b"] and coverage["b"] and accuracy["b"] > accuracy["a"]:
        found["verdict"] = "better"
    return found | {"coverage": coverage, "accepted_accuracy": accuracy, "misses_precision": misses}


def _categories(a: Predictions, b: Predictions) -> list[dict[str, Any]]:
    """F1 of each label that the rows have or either model gives, the largest gain first."""
    found: dict[tuple[str, ...], dict[str, Any]] = {}
    for name, predictions in {"a": a, "b": b}.items():
        for one in summarise(predictions.gold, predictions.predicted, predictions.taxonomy)[
            "categories"
        ]:
            if one["support"] or one["predicted"]:
                unscored = {"label": one["label"], "support": one["support"], "a": 0.0, "b": 0.0}
                found.setdefault(caseless(one["label"]), unscored)[name] = one["f1"]
    categories = [one | {"difference": one["b"] - one["a"]} for one in found.values()]
    return sorted(categories, key=lambda one: -one["difference"])


def _changes(a: ModelRun, b: ModelRun) -> list[dict[str, Any]]:
    """The rows that just one of the models gets right."""
    right = b.predictions.right
    changed = np.flatnonzero(a.predictions.right != right).tolist()
    gold = written_labels(b.predictions.gold[changed], b.predictions.taxonomy)
    by_a = written_labels(a.predictions.predicted[changed], a.predictions.taxonomy)
    by_b = written_labels(b.predictions.predicted[changed], b.predictions.taxonomy)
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
