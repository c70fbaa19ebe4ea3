"""One config, trained fold by fold and rung by rung, and scored on the rows held out."""

import json
import weakref
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from taxotune.classifiers.families import Family
from taxotune.classifiers.learner import Context, Learner
from taxotune.datasets.matrices import stack
from taxotune.datasets.splits import Split
from taxotune.errors import InputError
from taxotune.experiment.problem import Problem
from taxotune.metrics.decoding import Decoder
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.tree_scores import Scores, in_form_of
from taxotune.search_spaces.ranges import Params
from taxotune.storage.files import Files, pack_arrays, unpack_arrays
from taxotune.storage.records import ROW_SHARE

# On fewer held-out rows than this, stopping early is close to stopping at random.
_ROWS_TO_JUDGE_EARLY = 200
_ROWS_FOR_A_THIRD = 1500
_ROWS_FOR_A_NINTH = 15_000


@dataclass(frozen=True)
class Rung:
    """A point of a trial at which successive halving (ASHA) may stop it."""

    folds: int
    share: float


def rungs_of(family: Family, split: Split) -> list[Rung]:
    """Shares of a run on the first fold, then that fold in full, then every fold."""
    full = Rung(split.folds, 1.0)
    rows = len(split.training_rows(0))
    too_few = len(split.held_out_rows(0)) < _ROWS_TO_JUDGE_EARLY and not family.slow
    if too_few or not family.has_rungs:
        return [full]
    shares = [1 / 9] if rows >= _ROWS_FOR_A_NINTH else []
    if family.trains_in_steps or (split.folds == 1 and rows >= _ROWS_FOR_A_THIRD):
        shares.append(1 / 3)
    return list(dict.fromkeys([*(Rung(1, share) for share in [*shares, 1.0]), full]))


class CrossValidation:
    learner: Learner
    """The one that was trained last. After the last rung it has held out the last fold."""
    predictions: Predictions
    """Out-of-fold, for the rows that the latest rung held out."""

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
        self.problem = problem
        self.params = params
        rows = len(problem.split.training_rows(0))
        if skip_reason := family.skip_reason(problem.task, rows, named=True):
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
        rung = self.rungs[len(self.curve)]
        partial: list[Scores] = []
        for fold in range(len(self._finished_folds), rung.folds):
            if self._learner_fold != fold:
                self._start_fold(fold)
                self.context.after_update()
            self.problem.train(self.learner, fold, rung.share)
            scored = self._finished_folds if rung.share == 1 else partial
            scored.append(self._score_fold(fold))
        scores = stack(self._finished_folds + partial)
        self.predictions = self.problem.cross_fitted(scores, self.params, rung.folds)
        self.curve.append(self.predictions.score(self.problem.metric))
        return self.curve[-1]

    def run(self) -> float:
        while not self.complete:
            self.run_next_rung()
        return self.curve[-1]

    def out_of_fold(self) -> Predictions:
        """Straight to the last rung, where nothing could stop it earlier."""
        del self.rungs[:-1]
        self.run()
        return self.predictions

    def decoder(self) -> Decoder:
        return self.problem.decoder(self.predictions, self.params)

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
        task = self.problem.task_without(fold)
        later_runs = self.problem.split.folds - fold - 1
        context = replace(self.context, task=task, later_runs=later_runs)
        self.learner = self._learner_class(self.params, context)
        self._learner_fold = fold

    def _score_fold(self, fold: int) -> Scores:
        problem = self.problem
        scores = self.learner.score(problem.texts.take(problem.split.held_out_rows(fold)))
        if not np.isfinite(scores.sum()):
            raise FloatingPointError("training diverged: the scores are not numbers")
        return in_form_of(problem.task, scores)
