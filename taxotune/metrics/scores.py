"""Precision, recall, F1, subset accuracy and consistency of label matrices.

A macro average runs over the labels that occur in the gold or in the predicted labels.
"""

import re
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from taxotune.datasets.matrices import at, cells, dense
from taxotune.datasets.taxonomy import ROOT, LabelMatrix, Taxonomy, display
from taxotune.errors import unknown_name
from taxotune.metrics import functions
from taxotune.metrics.ranking import RANKING_NAMES, Top, mean_figure, ranking_figures

METRIC_NAMES = ("micro_f1", "macro_f1", "weighted_f1", "accuracy", *functions.BUILT_IN_FUNCTIONS)
Figures = NDArray[np.float64]


class Scorer(Protocol):
    def __call__(self, predicted: LabelMatrix, top: Top | None = None) -> float:
        """A metric that ranks needs `top`, and the others `predicted`."""


@dataclass(frozen=True)
class Metric:
    name: str
    level: int | None = None
    """Counted from 1; `None` takes all nodes."""
    k: int = 0
    """How many of a text's likeliest path ends count, if it ranks."""

    @classmethod
    def parse(cls, text: str) -> "Metric":
        if ":" in text:
            return cls(text)
        if match := re.fullmatch(rf"({'|'.join(RANKING_NAMES)})@([1-9]\d{{0,2}})", text.lower()):
            return cls(match[1], k=int(match[2]))
        match = re.fullmatch(r"level([1-9]\d*)\.(.*)", text)
        name = match[2] if match else text
        level = int(match[1]) if match else None
        if name not in METRIC_NAMES:
            examples = [
                "level1.micro_f1",
                *(f"{name}@5" for name in RANKING_NAMES),
                "MODULE:FUNCTION",
            ]
            raise unknown_name("metric", text, [*METRIC_NAMES, *examples])
        return cls(name, level)

    @property
    def ranks(self) -> bool:
        return self.k > 0

    @property
    def is_users(self) -> bool:
        return ":" in self.name

    @property
    def is_function(self) -> bool:
        """Such a one takes whole matrices, where the others go by counts."""
        return self.is_users or self.name in functions.BUILT_IN_FUNCTIONS

    @property
    def is_a_share(self) -> bool:
        """Whether it is known to lie between 0 and 1."""
        return not (self.is_users or self.name == "mcc")

    def columns(self, taxonomy: Taxonomy) -> NDArray[np.intp]:
        return np.arange(len(taxonomy)) if self.level is None else taxonomy.levels[self.level - 1]

    def against(self, gold: LabelMatrix, taxonomy: Taxonomy, probabilities: Any = None) -> Scorer:
        """A scorer that touches only the predicted cells, as threshold searches call it often.

        Only a function of the user's needs `probabilities`.
        """
        if self.is_function:
            return lambda predicted, top=None: self._call(gold, predicted, taxonomy, probabilities)
        texts, width = gold.shape
        counted = np.zeros(gold.shape[1], dtype=bool)
        counted[self.columns(taxonomy)] = True
        support = gold.sum(axis=0) * counted
        labels_of_row = gold @ counted.astype(np.int32) if self.name == "accuracy" else None

        def score(predicted: LabelMatrix, top: Top | None = None) -> float:
            if self.ranks:
                assert top is not None, f"{self.name}@{self.k} needs each text's ranking"
                return mean_figure(ranking_figures(self.name, self.k, top, gold, taxonomy))
            rows, columns = cells(predicted)
            rows = rows[counted[columns]]
            columns = columns[counted[columns]]
            hit = at(gold, rows, columns)
            if self.name == "accuracy":
                right_minus_wrong = np.bincount(rows, np.where(hit, 1, -1), texts)
                return float(np.mean(right_minus_wrong == labels_of_row))
            hits = np.bincount(columns[hit], minlength=width)
            return float(self.f1(hits, np.bincount(columns, minlength=width), support))

        return score

    def _call(
        self, gold: LabelMatrix, predicted: LabelMatrix, taxonomy: Taxonomy, probabilities: Any
    ) -> float:
        width = len(taxonomy)
        matrices = [dense(matrix[:, :width]) for matrix in (gold, predicted)]
        if self.is_users:
            return functions.call(
                self.name,
                # Copies, since the function may write to them.
                gold=matrices[0].copy(),
                predicted=matrices[1].copy(),
                scores=np.array(dense(probabilities[:, :width])),
                labels=list(map(display, taxonomy.nodes)),
            )
        if self.level is not None:
            matrices = [matrix[:, self.columns(taxonomy)] for matrix in matrices]
        elif self.name != "macro_recall":
            # A text's class is where its path ends.
            matrices = [taxonomy.ends(matrix) for matrix in matrices]
        return functions.BUILT_IN_FUNCTIONS[self.name](*matrices)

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
    return (gold * predicted).sum(axis=0), predicted.sum(axis=0), gold.sum(axis=0)


def exactly_right(gold: LabelMatrix, predicted: LabelMatrix) -> NDArray[np.bool_]:
    return (gold != predicted).sum(axis=1) == 0


def summarise(gold: LabelMatrix, predicted: LabelMatrix, taxonomy: Taxonomy) -> dict[str, Any]:
    """Every metric overall, for each level and for each category, ready for JSON."""
    rows, nodes = cells(predicted)
    parents = taxonomy.parents[nodes]
    orphan = (parents != ROOT) & ~at(predicted, rows, parents)
    hits, predictions, support = label_counts(gold, predicted)
    precision, recall, f1 = precision_recall_f1(hits, predictions, support)
    return {
        "rows": gold.shape[0],
        **_figures(gold, predicted, rows[orphan]),
        "levels": [
            _figures(
                gold[:, level],
                predicted[:, level],
                rows[orphan & (taxonomy.depths[nodes] == depth)],
            )
            for depth, level in enumerate(taxonomy.levels, start=1)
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


def _figures(gold: LabelMatrix, predicted: LabelMatrix, orphaned_rows: NDArray) -> dict[str, float]:
    counts = label_counts(gold, predicted)
    figures = {
        f"{kind}_{name}": float(value)
        for kind in ("micro", "macro", "weighted")
        for name, value in zip(("precision", "recall", "f1"), averages(kind, *counts), strict=True)
    }
    return figures | {
        "precision": figures["micro_precision"],
        "recall": figures["micro_recall"],
        "accuracy": float(exactly_right(gold, predicted).mean()),
        "consistency": 1 - len(np.unique(orphaned_rows)) / gold.shape[0],
    }
