"""Out-of-fold probabilities for every row of a sweep: from models that did not train on it."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from taxotune.analysis.leaderboard import Leaderboard
from taxotune.classifiers.deadline import OutOfTime
from taxotune.datasets.matrices import stack
from taxotune.datasets.splits import NEVER_HELD_OUT, Split, split_rows
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.errors import InputError
from taxotune.experiment.ensemble import Candidate, fit_ensemble
from taxotune.experiment.experiment import Experiment
from taxotune.inference.predictor import combine
from taxotune.metrics.decoding import LabelCandidates
from taxotune.metrics.tree_scores import Scores
from taxotune.storage.audit_folder import AuditFolder
from taxotune.storage.folder import StorageError
from taxotune.storage.records import Dataset
from taxotune.storage.sweep_folder import SweepFolder

_FOLDS = 5
# Costs were recorded on the sweep's hardware, which may have been much faster than this.
_BUDGETS_BEFORE_GIVING_UP = 3


@dataclass(frozen=True)
class OutOfFold:
    probabilities: Scores
    labels: LabelMatrix
    """Both are for all rows, in their order."""
    weights: dict[str, float]
    """Of the families that took part."""
    notes: list[str]


def score_every_row(sweep: SweepFolder, seconds: float) -> OutOfFold:
    """By the best ensemble whose scores for the rows never held out take about `seconds`."""
    data = sweep.data
    rest = _NeverHeldOut(sweep)
    candidates = _candidates(sweep, rest)
    cheapest = min(candidates, key=lambda candidate: candidate.cost)
    affordable = [one for one in candidates if one.cost <= seconds or one is cheapest]
    notes = []
    if candidates[0] is not affordable[0]:
        notes.append(
            f"Left out {candidates[0].name}, which would take about {candidates[0].cost:,.0f} s. "
            "A larger --budget brings it in."
        )
    metric = rest.experiment.problem.metric
    while True:
        ensemble = fit_ensemble(
            affordable, data.validation_gold, data.validation_task, metric, seconds
        )
        limit = _BUDGETS_BEFORE_GIVING_UP * seconds if affordable[1:] else math.inf
        scores = []
        try:
            for candidate in ensemble.candidates:
                scores.append(rest.completed(candidate, limit))
            break
        except (OutOfTime, InputError, OSError) as error:
            if not affordable[1:]:
                raise
            notes.append(f"Left out {candidate.name}: {error}")
            affordable = [one for one in affordable if one.member.trial != candidate.member.trial]
    raw = combine(scores, ensemble.members, data.task)
    probabilities = ensemble.decoder.probabilities(raw, data.task)
    weights = dict.fromkeys((candidate.name for candidate in ensemble.candidates), 0.0)
    for candidate in ensemble.candidates:
        weights[candidate.name] += candidate.member.weight
    labels = LabelCandidates(probabilities, data.task).choose(ensemble.decoder)
    return OutOfFold(probabilities, labels, weights, notes)


def _candidates(sweep: SweepFolder, rest: "_NeverHeldOut") -> list[Candidate]:
    """What was shipped, and each family's best. A cost is the time to score the other rows."""
    trials = sweep.trials()
    found = {}
    for model in Leaderboard(sweep, trials).by_name.values():
        for trial, member in zip(model.trials, model.manifest.members, strict=True):
            cost = 0.0
            if rest.split.folds and not rest.kept.has_scores(trial.trial):
                # A family's first trial pays for the features or vectors that later ones share.
                setup = next(t.seconds for t in trials if t.family == trial.family and t.curve)
                cost = setup + rest.split.folds * trial.seconds / sweep.data.split.folds
            scores, _ = sweep.validation(trial.trial)
            found[trial.trial] = trial, Candidate(trial.family, member, scores, cost)
    if not found:
        raise InputError(f"No trial in {sweep.folder} has run to its end. See `taxotune status`.")
    ranked = sorted(found.values(), key=lambda pair: (pair[0].is_baseline, -pair[0].score))
    return [candidate for _, candidate in ranked]


class _NeverHeldOut:
    """The rows that the sweep only trained on, in folds of their own."""

    def __init__(self, sweep: SweepFolder) -> None:
        self.experiment = Experiment.open(sweep)
        self.kept = AuditFolder(sweep)
        self.split = _folds_of_the_rest(sweep.data)

    def completed(self, candidate: Candidate, seconds: float) -> Scores:
        """Its scores for all rows, in their order."""
        parts = [candidate.scores]
        order = [self.experiment.data.split.validation_rows()]
        if self.split.folds:
            parts.append(self._scores(candidate, seconds))
            order.append(self.split.validation_rows())
        return stack(parts)[np.argsort(np.concatenate(order))]

    def _scores(self, candidate: Candidate, seconds: float) -> Scores:
        trial = candidate.member.source_trial
        scores = self.kept.scores(trial)
        if scores is None:
            # Only the scores are wanted, so no decoder is fitted.
            params = candidate.member.params | {"decoding": "fixed"}
            validation = self.experiment.cross_validation(
                candidate.name, params, self.split, deadline=time.monotonic() + seconds
            )
            scores = validation.out_of_fold().scores
            with suppress(StorageError):
                self.kept.put_scores(trial, scores)
        return scores


def _folds_of_the_rest(data: Dataset) -> Split:
    rest = np.flatnonzero(data.split.fold_of_row == NEVER_HELD_OUT)
    fold_of_row = np.full(len(data.rows), NEVER_HELD_OUT, dtype=np.intp)
    if len(rest):
        folds = math.ceil(_FOLDS * len(rest) / len(data.rows) - 0.1) or 1
        dealt = split_rows([data.rows[row] for row in rest], folds=folds, seed=0)
        # Where no label has two texts, none is dealt.
        fold_of_row[rest] = np.maximum(dealt.fold_of_row, 0)
    return Split(fold_of_row)
