"""A dataset in the form that learners take."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from taxotune.classifiers.learner import Learner
from taxotune.classifiers.texts import Cache, Texts
from taxotune.datasets.groups import row_groups
from taxotune.datasets.matrices import dense, stack
from taxotune.datasets.normalising import Alignment
from taxotune.datasets.rows import Row, Span
from taxotune.datasets.splits import Split
from taxotune.datasets.task import HeldOutTask, Task
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.decoder_fit import fit_decoder
from taxotune.metrics.decoding import Decoder
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.scores import Metric
from taxotune.metrics.tree_scores import Scores, only_known
from taxotune.search_spaces.ranges import Params
from taxotune.storage.records import ROW_SHARE, Dataset


@dataclass(frozen=True)
class PseudoLabels:
    """Further training rows, which a model has labelled."""

    rows: list[Row] = field(default_factory=list)
    answers: dict[int | None, LabelMatrix] = field(default_factory=dict)
    """By the fold that the labelling model never saw. Under `None` it saw every row."""


@dataclass(frozen=True)
class Problem:
    rows: list[Row]
    task: Task
    split: Split
    metric: Metric
    texts: Texts
    """Those of the labelled rows, and then those of the pseudo-labelled ones."""
    targets: LabelMatrix
    rationales: Mapping[int, tuple[Span, ...]] = field(default_factory=dict)
    pseudo_labels: PseudoLabels = field(default_factory=PseudoLabels)

    @classmethod
    def of(
        cls,
        data: Dataset,
        metric: str,
        cache: Cache | None = None,
        pseudo_labels: PseudoLabels | None = None,
    ) -> "Problem":
        pseudo_labels = pseudo_labels or PseudoLabels()
        texts = replace(Texts.of(data.rows + pseudo_labels.rows, cache), for_training=True)
        targets = data.task.targets(data.rows)
        marks = {
            index: tuple(map(Alignment(row.text).to_read, row.rationale))
            for index, row in enumerate(data.rows)
            if row.rationale
        }
        return cls(
            data.rows,
            data.task,
            data.split,
            Metric.parse(metric),
            texts,
            targets,
            marks,
            pseudo_labels,
        )

    def held_out_task(self, folds: int) -> HeldOutTask:
        """For the validation rows of the first `folds` folds."""
        rows = self.split.validation_rows(folds)
        groups = row_groups([self.rows[row] for row in rows])
        return self.task.held_out(self.targets[rows], self.split.validation_folds(folds), groups)

    def task_without(self, fold: int | None) -> Task:
        """What a learner may know while `fold` is held out."""
        if fold is None:
            return self.task
        return self.task.without(self.targets[self.split.held_out_rows(fold)])

    def train(self, learner: Learner, held_out_fold: int | None, share: float = 1.0) -> None:
        rows = self.split.training_rows(held_out_fold)
        targets = self.targets
        if held_out_fold in self.pseudo_labels.answers:
            targets = stack([targets, self.pseudo_labels.answers[held_out_fold]])
            rows = np.concatenate([rows, np.arange(self.targets.shape[0], targets.shape[0])])
        if part := learner.params.get(ROW_SHARE):
            shuffled = np.random.default_rng(0).permutation(rows)
            rows = np.sort(shuffled[: math.ceil(part * len(rows))])
        self.train_on(learner, rows, targets[rows], share)

    def train_on(
        self, learner: Learner, rows: NDArray[np.intp], targets: LabelMatrix, share: float = 1.0
    ) -> None:
        marks = {row: self.rationales[row] for row in self.rationales.keys() & rows.tolist()}
        texts = replace(self.texts.take(rows), rationales=marks)
        learner.train(texts, targets if learner.takes_sparse else dense(targets), share)

    def cross_fitted(self, scores: Scores, params: Params, folds: int | None = None) -> Predictions:
        """From a config's scores for the validation rows of the first `folds` folds."""
        gold, task = self._held_out(folds)
        # A model could find a label by its name, though only held-out rows say that it exists.
        known = only_known(scores, task)
        return Predictions.cross_fitted(known, gold, task, self.metric, params["decoding"])

    def decoder(self, predictions: Predictions, params: Params) -> Decoder:
        """Fitted on all validation rows, for the model that is kept."""
        gold, task = self._held_out(None)
        return fit_decoder(predictions.scores, gold, task, self.metric, params["decoding"])

    def _held_out(self, folds: int | None) -> tuple[LabelMatrix, HeldOutTask]:
        folds = folds or self.split.folds
        return self.targets[self.split.validation_rows(folds)], self.held_out_task(folds)
