"""What a model said of labelled rows. Every score and interval is taken from here."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from taxotune.datasets.groups import row_groups
from taxotune.datasets.label_map import LabelMap
from taxotune.datasets.matrices import cells, dense, marked
from taxotune.datasets.rows import Row
from taxotune.datasets.task import HeldOutTask, Task
from taxotune.datasets.taxonomy import LabelMatrix, Taxonomy
from taxotune.metrics.bootstrap import Estimate, estimate
from taxotune.metrics.decoder_fit import (
    cross_fitted_labels,
    cross_fitted_probabilities,
    cross_fitted_top,
)
from taxotune.metrics.ranking import Top
from taxotune.metrics.scores import Metric, exactly_right
from taxotune.metrics.tree_scores import Scores


@dataclass(frozen=True)
class Predictions:
    """Gold and predicted labels over one taxonomy, each as rows x labels."""

    taxonomy: Taxonomy
    gold: LabelMatrix
    predicted: LabelMatrix
    groups: NDArray[np.intp]
    """Near-duplicates share a number, and so do the rows of a `--group`."""
    top: Top | None = None
    """Each row's likeliest labels, which the metrics that rank need."""
    scores: Scores | None = None
    """What the decoder takes, as rows x columns of the task's tree. Held-out rows have them."""
    probabilities: Scores | None = None
    """Calibrated, as rows x labels. Only a metric of the user's needs them."""

    @classmethod
    def of(
        cls,
        task: Task,
        rows: list[Row],
        chosen: LabelMatrix,
        top: Top | None = None,
        label_map: LabelMap | None = None,
        probabilities: Scores | None = None,
        groups: NDArray[np.intp] | None = None,
    ) -> "Predictions":
        """Labels that training never saw get columns of their own, and so count as missed.

        `label_map` is for the model's answers. The labels of `rows` have gone through it already.
        `groups` saves the search for near-duplicates, where they are known.
        """
        own = task.taxonomy
        label_map = label_map or LabelMap()
        taxonomy = label_map.applied_to(own).extended(path for row in rows for path in row.labels)
        gold = taxonomy.encode([row.labels for row in rows], sparse=task.wide)
        chosen = chosen[:, : len(own)]
        columns = np.arange(len(own))
        if label_map:
            columns = np.array([taxonomy.column(label_map(node)) for node in own.nodes])
            texts, ends = cells(own.ends(chosen))
            predicted = taxonomy.closed(texts, columns[ends], len(rows), sparse=task.wide)
            top = None if top is None else _without_repeats(np.where(top < 0, -1, columns[top]))
        else:
            predicted = marked(*cells(chosen), gold.shape, sparse=task.wide)
        if probabilities is not None:
            placed = np.zeros(gold.shape, dtype=np.float32)
            np.add.at(placed.T, columns, dense(probabilities[:, : len(own)]).T)
            probabilities = placed.clip(max=1)
        groups = row_groups(rows) if groups is None else groups
        return cls(taxonomy, gold, predicted, groups, top, probabilities=probabilities)

    @classmethod
    def cross_fitted(
        cls,
        scores: Scores,
        gold: LabelMatrix,
        task: HeldOutTask,
        metric: Metric,
        rule: str,
        *,
        labels: LabelMatrix | None = None,
        ranks: int = 0,
    ) -> "Predictions":
        """For held-out rows, each decoded and ranked by a decoder that was fitted on other rows.

        `labels` saves the decoding, where they are stored. `ranks` asks for a ranking that deep.
        """
        if labels is None:
            labels = cross_fitted_labels(scores, gold, task, metric, rule)
        depth = max(ranks, metric.k if metric.ranks else 0)
        top = cross_fitted_top(scores, gold, task, rule, depth) if depth else None
        calibrated = (
            cross_fitted_probabilities(scores, gold, task, rule) if metric.is_users else None
        )
        return cls(task.taxonomy, gold, labels, task.groups, top, scores, calibrated)

    def take(self, rows: NDArray[np.bool_]) -> "Predictions":
        return replace(
            self,
            gold=self.gold[rows],
            predicted=self.predicted[rows],
            groups=np.unique(self.groups[rows], return_inverse=True)[1],
            top=None if self.top is None else self.top[rows],
            scores=None if self.scores is None else self.scores[rows],
            probabilities=None if self.probabilities is None else self.probabilities[rows],
        )

    @cached_property
    def right(self) -> NDArray[np.bool_]:
        return exactly_right(self.gold, self.predicted)

    def score(self, metric: Metric | str) -> float:
        metric = Metric.parse(metric) if isinstance(metric, str) else metric
        scorer = metric.against(self.gold, self.taxonomy, self.probabilities)
        return scorer(self.predicted, self.top)

    def estimate(self, metric: Metric | str) -> Estimate:
        """The score as `.value`, with its 95% bootstrap interval as `.interval`."""
        metric = Metric.parse(metric) if isinstance(metric, str) else metric
        return estimate(
            self.gold,
            self.predicted,
            self.taxonomy,
            metric,
            self.groups,
            self.top,
            self.probabilities,
        )


def _without_repeats(top: Top) -> Top:
    """A merged label keeps the better of its ranks."""
    repeats = np.tril(top[:, :, None] == top[:, None, :], k=-1).any(axis=2)
    order = np.argsort(repeats, axis=1, kind="stable")
    return np.take_along_axis(np.where(repeats, -1, top), order, axis=1)
