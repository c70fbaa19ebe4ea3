"""Predictions and their explanations as plain records, the form in which users get them."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from taxotune.datasets.matrices import at, cells, side_by_side
from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import LabelMatrix, LabelPath, caseless, display, with_ancestors
from taxotune.inference.attribution import Amount, Attribution
from taxotune.metrics.ranking import top_ends
from taxotune.metrics.tree_scores import Scores
from taxotune.metrics.words import terms

Record = dict[str, Any]
_TOP_TERMS = 8


def prediction_records(probabilities: Scores, chosen: LabelMatrix, task: Task) -> list[Record]:
    nodes, in_tree_order = task.taxonomy.nodes, task.taxonomy.depth_first
    rows, places = cells(chosen[:, in_tree_order])
    columns = in_tree_order[places]
    labels = [list(nodes[column]) for column in columns.tolist()]
    scores = at(probabilities, rows, columns).astype(float).round(6).tolist()
    starts = np.searchsorted(rows, np.arange(chosen.shape[0] + 1)).tolist()
    return [{"labels": labels[a:b], "scores": scores[a:b]} for a, b in pairwise(starts)]


def top_labels(probabilities: Scores, task: Task, k: int) -> list[list[Record]]:
    """Each text's `k` likeliest path ends, best first."""
    nodes = task.taxonomy.nodes
    columns, scores = top_ends(probabilities, task, min(k, side_by_side(probabilities)[1].shape[1]))
    return [
        [
            {"label": list(nodes[column]), "score": score}
            for column, score in zip(*row, strict=True)
            if column >= 0
        ]
        for row in zip(columns.tolist(), scores.astype(float).round(6).tolist(), strict=True)
    ]


def explanation_record(found: Attribution, method: str, amount: Amount) -> Record:
    text, weighing = found.row.text, found.by(method)
    marks = weighing.select(amount)
    parts = ("attention", "self-attention") if method == "combined" else (method,)
    marks_of = {part: found.by(part).select(amount) for part in parts}
    task = found.predictor.task
    return prediction_records(found.probabilities[None], found.chosen[None], task)[0] | {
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


def with_gold(record: Record, gold: Sequence[LabelPath]) -> Record:
    closed = sorted(with_ancestors(gold))
    right = set(map(caseless, closed)) == {caseless(tuple(path)) for path in record["labels"]}
    return record | {"gold": [list(path) for path in closed], "right": right}


def path_ends(paths: Sequence[Sequence[str]]) -> list[str]:
    """A label set that is closed under ancestors, as people write it."""
    parents = {tuple(path[:-1]) for path in paths}
    return [display(tuple(path)) for path in paths if tuple(path) not in parents]


def top_terms(records: Sequence[Record]) -> dict[str, list[tuple[str, int]]]:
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
