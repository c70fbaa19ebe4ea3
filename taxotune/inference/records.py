"""Predictions and their explanations as plain dicts, the form in which users get them.

The server's OpenAPI description is made from these same types.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NotRequired

import numpy as np

# Before Python 3.12, pydantic cannot read the TypedDict of `typing`.
from typing_extensions import TypedDict

from taxotune.datasets.matrices import at, cells, side_by_side
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import LabelMatrix, LabelPath, caseless, display, with_ancestors
from taxotune.inference.abstaining import accept_decisions
from taxotune.inference.attribution import Amount, Attribution
from taxotune.inference.options import PredictOptions
from taxotune.inference.predictor import Predictor, Scored
from taxotune.metrics.ranking import top_ends
from taxotune.metrics.tree_scores import Scores
from taxotune.metrics.words import terms

_TOP_TERMS = 8

Path = list[str]
"""A label, from the top of the taxonomy down."""


class Ranked(TypedDict):
    label: Path
    """From the top of the taxonomy down."""
    score: float


class Labelled(TypedDict):
    labels: list[Path]
    scores: list[float]


class Prediction(Labelled):
    """The predicted `labels` as paths, with their ancestors, and the probability of each."""

    top: NotRequired[list[Ranked]]
    """With `top_k`, best first."""
    confidence: NotRequired[float]
    """With `precision`."""
    accepted: NotRequired[bool]
    """With `precision`."""
    sure_labels: NotRequired[list[Path]]
    """With `precision`, in a taxonomy: the levels that are accepted."""


class Word(TypedDict):
    start: int
    """Counted in code points, as `end` is."""
    end: int
    weight: float
    selected: bool
    read: bool
    """False past the model's length limit."""
    by: list[str]


class Explanation(Labelled):
    """The `labels` and `scores` of a prediction, and the words behind them."""

    text: str
    method: str
    words: list[Word]
    terms: list[str]


def prediction_records(
    predictor: Predictor, scored: Scored, asked: PredictOptions
) -> list[Prediction]:
    task = predictor.task
    records = _labels_and_scores(scored.probabilities, scored.chosen, task)
    if asked.top_k:
        tops = _top_labels(scored.probabilities, task, asked.top_k)
        for record, top, is_blank in zip(records, tops, scored.blank, strict=True):
            record["top"] = [] if is_blank else top
    if asked.precision:
        found = accept_decisions(predictor, scored, asked.precision)
        for record, confidence, accepted, levels in zip(records, *found, strict=True):
            record["confidence"] = float(confidence)
            record["accepted"] = bool(accepted)
            if len(task.taxonomy.levels) > 1:
                record["sure_labels"] = [path for path in record["labels"] if len(path) <= levels]
    return records


def _labels_and_scores(probabilities: Scores, chosen: LabelMatrix, task: Task) -> list[Prediction]:
    nodes = task.taxonomy.nodes
    in_tree_order = task.taxonomy.depth_first
    rows, places = cells(chosen[:, in_tree_order])
    columns = in_tree_order[places]
    labels = [list(nodes[column]) for column in columns.tolist()]
    scores = at(probabilities, rows, columns).astype(float).round(6).tolist()
    starts = np.searchsorted(rows, np.arange(chosen.shape[0] + 1)).tolist()
    return [{"labels": labels[a:b], "scores": scores[a:b]} for a, b in pairwise(starts)]


def _top_labels(probabilities: Scores, task: Task, k: int) -> list[list[Ranked]]:
    """Each text's `k` likeliest path ends, best first."""
    nodes = task.taxonomy.nodes
    most_scored = side_by_side(probabilities)[1].shape[1]
    columns, scores = top_ends(probabilities, task, min(k, most_scored))
    return [
        [
            {"label": list(nodes[column]), "score": score}
            for column, score in zip(*row, strict=True)
            if column >= 0
        ]
        for row in zip(columns.tolist(), scores.astype(float).round(6).tolist(), strict=True)
    ]


def explanation_record(found: Attribution, method: str, amount: Amount) -> Explanation:
    text = found.row.text
    weighing = found.by(method)
    marks = weighing.select(amount)
    parts = ("attention", "self-attention") if method == "combined" else (method,)
    marks_of = {part: found.by(part).select(amount) for part in parts}
    task = found.predictor.task
    (prediction,) = _labels_and_scores(found.probabilities[None], found.chosen[None], task)
    return {
        "labels": prediction["labels"],
        "scores": prediction["scores"],
        "text": text,
        "method": method,
        "words": [
            {
                "start": start,
                "end": end,
                "weight": round(float(weighing.weights[index]), 6),
                "selected": bool(marks[index]),
                "read": bool(weighing.read[index]),
                "by": [part for part in parts if marks_of[part][index]],
            }
            for index, (start, end) in enumerate(found.words)
        ],
        "terms": [text[start:end] for start, end in terms(text, found.words, marks)],
    }


def with_gold(record: Explanation, gold: Sequence[LabelPath]) -> dict[str, Any]:
    closed = sorted(with_ancestors(gold))
    right = set(map(caseless, closed)) == {caseless(tuple(path)) for path in record["labels"]}
    return {**record, "gold": [list(path) for path in closed], "right": right}


def path_ends(paths: Sequence[Sequence[str]]) -> list[str]:
    """A label set that is closed under ancestors, as people write it."""
    parents = {tuple(path[:-1]) for path in paths}
    return [display(tuple(path)) for path in paths if tuple(path) not in parents]


def top_terms(records: Sequence[Explanation]) -> dict[str, list[tuple[str, int]]]:
    """For each predicted category, the terms marked in it often and elsewhere seldom."""
    by_category: dict[str, Counter[str]] = defaultdict(Counter)
    overall: Counter[str] = Counter()
    for record in records:
        found = sorted({term.casefold() for term in record["terms"]})
        overall.update(found)
        for category in path_ends(record["labels"]):
            by_category[category].update(found)
    return {
        category: sorted(counts.items(), key=lambda t: -(t[1] ** 2) / overall[t[0]])[:_TOP_TERMS]
        for category, counts in sorted(by_category.items())
        if counts
    }
