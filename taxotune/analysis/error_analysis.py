"""Error analysis: from a level to a category, to its confusions, to the texts behind them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from taxotune.analysis.by_category import category_table
from taxotune.datasets.matrices import at, cells
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import LabelMatrix, display
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.tree_scores import Scores

NO_LABEL = -1
"""In a confusion, the side that has nothing to pair at that level."""
_COLUMNS = [
    "row", "place", "text", "label", "label_scores", "predicted", "predicted_scores", "confidence",
]  # fmt: skip

ScoredLabel = tuple[int, float | None]
"""A column of the taxonomy, and the model's probability for it, where that is known."""


class Mistake(NamedTuple):
    """A text whose labels are not all right."""

    row: Row
    given: list[ScoredLabel]
    predicted: list[ScoredLabel]
    """These two are the ends of paths."""
    confusions: list[tuple[int, int]]
    """Each label that it missed, with each of the same level that it gave wrongly."""

    @property
    def confidence(self) -> float:
        """The highest probability of a predicted label that is wrong."""
        wrong = {predicted for _, predicted in self.confusions}
        return max((score or 0.0 for label, score in self.predicted if label in wrong), default=0.0)

    @property
    def place(self) -> str:
        where = "in the validation file" if self.row.in_validation_file else ""
        return " ".join(filter(None, [self.row.place, where]))


@dataclass(frozen=True)
class ErrorAnalysis:
    predictions: Predictions
    rows: Sequence[Row]
    probabilities: Scores | None
    """Rows x the labels that the model knows."""

    @cached_property
    def categories(self) -> pd.DataFrame:
        """In the order of an outline. The index is the taxonomy's column."""
        return category_table(self.predictions)

    @cached_property
    def mistakes(self) -> list[Mistake]:
        """The most confident first."""
        found = self.predictions
        taxonomy = found.taxonomy
        depths = taxonomy.depths.tolist()
        given, predicted, missed, extra = (
            self._by_row(labels)
            for labels in (
                taxonomy.ends(found.gold),
                taxonomy.ends(found.predicted),
                found.gold > found.predicted,
                found.predicted > found.gold,
            )
        )
        mistakes = []
        for row in np.flatnonzero(~found.right).tolist():
            sides = [[label for label, _ in own.get(row, [])] for own in (missed, extra)]
            pairs = []
            for level in sorted({depths[label] for side in sides for label in side}):
                first, second = ([x for x in side if depths[x] == level] for side in sides)
                pairs += [(a, b) for a in first or [NO_LABEL] for b in second or [NO_LABEL]]
            labels = given.get(row, []), predicted.get(row, [])
            mistakes.append(Mistake(self.rows[row], *labels, pairs))
        return sorted(mistakes, key=lambda mistake: -mistake.confidence)

    @cached_property
    def confusions(self) -> Counter[tuple[int, int]]:
        return Counter(pair for mistake in self.mistakes for pair in mistake.confusions)

    def weakest(self, count: int) -> pd.DataFrame:
        """The deepest categories whose F1 is most surely low: by the top of its interval.

        By F1 alone, those with one text would fill the list by chance.
        """
        table = self.categories
        is_leaf = self.predictions.taxonomy.is_leaf[table.index]
        return table[is_leaf & (table["support"] > 0) & (table["f1"] < 1)].nsmallest(count, "high")

    def table(self) -> pd.DataFrame:
        nodes = self.predictions.taxonomy.nodes

        def written(labels: list[ScoredLabel]) -> tuple[str, str]:
            names = (display(nodes[label]) for label, _ in labels)
            return "|".join(names), "|".join(f"{p:.4f}" for _, p in labels if p is not None)

        rows = []
        for one in self.mistakes:
            labels = *written(one.given), *written(one.predicted)
            rows.append((one.row.position, one.place, one.row.text, *labels, one.confidence))
        return pd.DataFrame(rows, columns=_COLUMNS)

    def _by_row(self, labels: LabelMatrix) -> dict[int, list[ScoredLabel]]:
        rows, columns = cells(labels)
        scores = np.full(len(rows), None)
        if self.probabilities is not None:
            # A label that the model never learnt has no chance.
            known = columns < self.probabilities.shape[1]
            scores[~known] = 0.0
            scores[known] = at(self.probabilities, rows[known], columns[known]).tolist()
        by_row: dict[int, list[ScoredLabel]] = {}
        for row, column, score in zip(rows.tolist(), columns.tolist(), scores, strict=True):
            by_row.setdefault(row, []).append((column, score))
        return by_row
