"""One config, trained fold by fold and rung by rung, and scored on the rows held out."""

import json
import math
import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from taxotune.classifiers.families import Family
from taxotune.classifiers.learner import Context, Learner
from taxotune.classifiers.texts import Cache, Texts
from taxotune.datasets.duplicates import groups_of
from taxotune.datasets.matrices import dense, stack
from taxotune.datasets.normalising import Alignment
from taxotune.datasets.rows import Span
from taxotune.datasets.splits import Split
from taxotune.datasets.task import HeldOutTask, Task
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.errors import InputError
from taxotune.metrics.decoder_fit import cross_fitted_labels, fit_decoder
from taxotune.metrics.decoding import Decoder
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.scores import Metric
from taxotune.metrics.tree_scores import Scores, in_form_of, only_known
from taxotune.search_spaces.ranges import Params
from taxotune.storage.files import Files, pack_arrays, unpack_arrays
from taxotune.storage.records import Dataset

# On fewer held-out rows than this, stopping early is close to stopping at random.
_ROWS_TO_JUDGE_EARLY = 200
_ROWS_FOR_A_THIRD = 1500
_ROWS_FOR_A_NINTH = 15_000

ROW_SHARE = "row_share"
"""No family's parameter. A sweep adds it to a trial that the budget allows only some rows."""


@dataclass(frozen=True)
class Rung:
    folds: int
    share: float


def rungs_of(family: Family, split: Split) -> list[Rung]:
    """Shares of a run on the first fold, then that fold in full, then every fold."""
    full, rows = Rung(split.folds, 1.0), len(split.training_rows(0))
    too_few = len(split.held_out_rows(0)) < _ROWS_TO_JUDGE_EARLY and not family.slow
    if too_few or not family.has_rungs:
        return [full]
    shares = [1 / 9] if rows >= _ROWS_FOR_A_NINTH else []
    if family.trains_in_steps or (split.folds == 1 and rows >= _ROWS_FOR_A_THIRD):
        shares.append(1 / 3)
    return list(dict.fromkeys([*(Rung(1, share) for share in [*shares, 1.0]), full]))


@dataclass(frozen=True)
class Problem:
    """A dataset in the form that learners take."""

    task: Task
    split: Split
    metric: Metric
    texts: Texts
    targets: LabelMatrix
    rationales: Mapping[int, tuple[Span, ...]] = field(default_factory=dict, kw_only=True)

    @classmethod
    def of(cls, data: Dataset, metric: str, cache: Cache | None = None) -> "Problem":
        texts, targets = Texts.of(data.rows, cache), data.task.targets(data.rows)
        marks = {
            index: tuple(map(Alignment(row.text).to_read, row.rationale))
            for index, row in enumerate(data.rows)
            if row.rationale
        }
        return cls(data.task, data.split, Metric.parse(metric), texts, targets, rationales=marks)

    def held_out_task(self, folds: int) -> HeldOutTask:
        """For the validation rows of the first `folds` folds."""
        rows = self.split.validation_rows(folds)
        groups = groups_of(tuple(self.texts.take(rows).strings))
        return self.task.held_out(self.targets[rows], self.split.validation_folds(folds), groups)

    def task_without(self, fold: int | None) -> Task:
        """What a learner may know while `fold` is held out."""
        if fold is None:
            return self.task
        return self.task.without(self.targets[self.split.held_out_rows(fold)])

    def train(self, learner: Learner, held_out_fold: int | None, share: float = 1.0) -> None:
        rows = self.split.training_rows(held_out_fold)
        if part := learner.params.get(ROW_SHARE):
            rows = np.sort(
                np.random.default_rng(0).permutation(rows)[: math.ceil(part * len(rows))]
            )
        self.train_on(learner, rows, share)

    def train_on(self, learner: Learner, rows: NDArray[np.intp], share: float = 1.0) -> None:
        targets = self.targets[rows] if learner.takes_sparse else dense(self.targets[rows])
        marks = {row: self.rationales[row] for row in self.rationales.keys() & rows.tolist()}
        learner.train(replace(self.texts.take(rows), rationales=marks), targets, share)


class CrossValidation:
    learner: Learner
    """The one that was trained last. After the last rung it has held out the last fold."""
    scores: Scores
    labels: LabelMatrix

    def __init__(
        self,
        problem: Problem,
        family: Family,
        params: Params,
        context: Context,
        at_safe_point: Callable[["CrossValidation"], None] = lambda _: None,
    ) -> None:
        """`at_safe_point` is called whenever `save_progress` may be."""
        # A strong reference would be a cycle, which keeps a finished trial's weights in memory.
        me = weakref.proxy(self)
        self.context = replace(context, after_update=lambda: at_safe_point(me))
        self.problem, self.params = problem, params
        if skip_reason := family.skip_reason(
            problem.task, len(problem.split.training_rows(0)), named=True
        ):
            raise InputError(f"This family cannot be trained: {skip_reason}.")
        self._learner_class = family.learner_class()
        self.rungs = rungs_of(family, problem.split)[-1 if ROW_SHARE in params else 0 :]
        self.curve: list[float] = []
        self._finished_folds: list[Scores] = []
        self._learner_fold: int | None = None

    @property
    def complete(self) -> bool:
        return len(self.curve) == len(self.rungs)

    def run_next_rung(self) -> float:
        """Train up to the next rung, and return its score."""
        problem, rung, partial = self.problem, self.rungs[len(self.curve)], list[Scores]()
        for fold in range(len(self._finished_folds), rung.folds):
            if self._learner_fold != fold:
                self._start_fold(fold)
                self.context.after_update()
            problem.train(self.learner, fold, rung.share)
            (self._finished_folds if rung.share == 1 else partial).append(self._score_fold(fold))
        self._gold = problem.targets[problem.split.validation_rows(rung.folds)]
        self._task = problem.held_out_task(rung.folds)
        # A model could find a label by its name, though only held-out rows say that it exists.
        self.scores = only_known(stack(self._finished_folds + partial), self._task)
        self.labels = cross_fitted_labels(self.scores, *self._fitting_arguments)
        self.curve.append(self.score_by(problem.metric))
        return self.curve[-1]

    def run(self) -> float:
        while not self.complete:
            self.run_next_rung()
        return self.curve[-1]

    def decoder(self) -> Decoder:
        return fit_decoder(self.scores, *self._fitting_arguments)

    def save_progress(self) -> Files:
        folds: dict[str, NDArray] = {str(i): s for i, s in enumerate(self._finished_folds)}
        under_way = self._learner_fold == len(folds)
        return (self.learner.save_progress() if under_way else {}) | {
            "curve.json": json.dumps(self.curve).encode(),
            "folds.safetensors": pack_arrays(folds),
        }

    def restore_progress(self, files: Files) -> None:
        self.curve = json.loads(files.pop("curve.json"))
        folds = unpack_arrays(files.pop("folds.safetensors"))
        self._finished_folds = [folds[str(fold)] for fold in range(len(folds))]
        self._start_fold(len(folds))
        self.learner.restore_progress(files)

    def _start_fold(self, fold: int) -> None:
        task, later_runs = self.problem.task_without(fold), self.problem.split.folds - fold - 1
        context = replace(self.context, task=task, later_runs=later_runs)
        self.learner, self._learner_fold = self._learner_class(self.params, context), fold

    def _score_fold(self, fold: int) -> Scores:
        problem = self.problem
        scores = self.learner.score(problem.texts.take(problem.split.held_out_rows(fold)))
        if not np.isfinite(scores.sum()):
            raise FloatingPointError("training diverged: the scores are not numbers")
        return in_form_of(problem.task, scores)

    @property
    def _fitting_arguments(self) -> tuple[LabelMatrix, Task, Metric, str]:
        return self._gold, self._task, self.problem.metric, self.params["decoding"]

    def score_by(self, metric: Metric) -> float:
        judged = self.scores, self._gold, self._task, metric, self.params["decoding"]
        return Predictions.cross_fitted(*judged, labels=self.labels).score(metric)
