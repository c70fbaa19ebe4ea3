"""Precision, recall, F1, subset accuracy and consistency of label matrices.

A macro average runs over the labels that occur in the gold or in the predicted labels.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taxotune.corpus.taxonomy import ROOT, LabelMatrix, Taxonomy
from taxotune.errors import unknown_name

METRIC_NAMES = ("micro_f1", "macro_f1", "weighted_f1", "accuracy")
Figures = NDArray[np.float64]


@dataclass(frozen=True)
class Metric:
    name: str
    level: int | None = None
    """Counted from 1; `None` takes all nodes."""

    @classmethod
    def parse(cls, text: str) -> "Metric":
        match = re.fullmatch(r"level([1-9]\d*)\.(.*)", text)
        name, level = (match[2], int(match[1])) if match else (text, None)
        if name not in METRIC_NAMES:
            raise unknown_name("metric", text, [*METRIC_NAMES, "level1.micro_f1"])
        return cls(name, level)

    def columns(self, taxonomy: Taxonomy) -> NDArray[np.intp]:
        return np.arange(len(taxonomy)) if self.level is None else taxonomy.levels[self.level - 1]

    def against(self, gold: LabelMatrix, taxonomy: Taxonomy) -> Callable[[LabelMatrix], float]:
        """A scorer that touches only the predicted cells, as threshold searches call it often."""
        counted = np.isin(np.arange(gold.shape[1]), self.columns(taxonomy))
        support, labels_of_row = (gold & counted).sum(axis=0), (gold & counted).sum(axis=1)

        def score(predicted: LabelMatrix) -> float:
            rows, columns = np.divmod(np.flatnonzero(predicted), predicted.shape[1])
            rows, columns = rows[counted[columns]], columns[counted[columns]]
            hit = gold[rows, columns]
            if self.name == "accuracy":
                right_minus_wrong = np.bincount(rows, np.where(hit, 1, -1), len(gold))
                return float(np.mean(right_minus_wrong == labels_of_row))
            hits = np.bincount(columns[hit], minlength=len(support))
            return float(self.f1(hits, np.bincount(columns, minlength=len(support)), support))

        return score

    def f1(self, hits: NDArray, predicted: NDArray, support: NDArray) -> Figures:
        """This F1 from counts whose last axis is the labels."""
        return averages(self.name.removesuffix("_f1"), hits, predicted, support)[2]


def ratio(numerator: ArrayLike, denominator: ArrayLike) -> Figures:
    """Zero where the denominator is."""
    return np.divide(numerator, np.where(np.equal(denominator, 0), np.inf, denominator))


def precision_recall_f1(hits: NDArray, predicted: NDArray, support: NDArray) -> list[Figures]:
    return [ratio(hits, predicted), ratio(hits, support), ratio(2 * hits, predicted + support)]


def averages(kind: str, hits: NDArray, predicted: NDArray, support: NDArray) -> list[Figures]:
    if kind == "micro":
        return precision_recall_f1(hits.sum(-1), predicted.sum(-1), support.sum(-1))
    weights = support if kind == "weighted" else (support + predicted > 0)
    by_label = precision_recall_f1(hits, predicted, support)
    return [ratio((figures * weights).sum(-1), weights.sum(-1)) for figures in by_label]


def label_counts(gold: LabelMatrix, predicted: LabelMatrix) -> tuple[NDArray, NDArray, NDArray]:
    return (gold & predicted).sum(axis=0), predicted.sum(axis=0), gold.sum(axis=0)


def summarise(gold: LabelMatrix, predicted: LabelMatrix, taxonomy: Taxonomy) -> dict[str, Any]:
    """Every metric overall, for each level and for each category, ready for JSON."""
    orphans = predicted & ~predicted[:, taxonomy.parents] & (taxonomy.parents != ROOT)
    hits, predictions, support = label_counts(gold, predicted)
    precision, recall, f1 = precision_recall_f1(hits, predictions, support)
    return {
        "rows": len(gold),
        **_figures(gold, predicted, orphans),
        "levels": [
            _figures(gold[:, level], predicted[:, level], orphans[:, level])
            for level in taxonomy.levels
        ],
        "categories": [
            {
                "label": list(node),
                "precision": float(precision[column]),
                "recall": float(recall[column]),
                "f1": float(f1[column]),
                "support": int(support[column]),
                "predicted": int(predictions[column]),
            }
            for node, column in sorted((node, c) for c, node in enumerate(taxonomy.nodes))
        ],
    }


def _figures(gold: LabelMatrix, predicted: LabelMatrix, orphans: LabelMatrix) -> dict[str, float]:
    counts = label_counts(gold, predicted)
    figures = {
        f"{kind}_{name}": float(value)
        for kind in ("micro", "macro", "weighted")
        for name, value in zip(("precision", "recall", "f1"), averages(kind, *counts), strict=True)
    }
    return figures | {
        "precision": figures["micro_precision"],
        "recall": figures["micro_recall"],
        "accuracy": float((gold == predicted).all(axis=1).mean()),
        "consistency": float(1 - orphans.any(axis=1).mean()),
    }
