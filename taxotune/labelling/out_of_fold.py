"""Probabilities for every row of a sweep, each from models that did not train on that row."""

import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from taxotune.analysis.leaderboard import Leaderboard
from taxotune.classifiers.deadline import OutOfTime
from taxotune.classifiers.families import family_named
from taxotune.classifiers.learner import Context
from taxotune.datasets.matrices import stack
from taxotune.datasets.splits import NEVER_HELD_OUT, Split, split_rows
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.errors import InputError
from taxotune.experiment.cross_validation import CrossValidation, Problem, Rung
from taxotune.experiment.ensemble import Candidate, fit_ensemble
from taxotune.inference.predictor import combine
from taxotune.metrics.decoding import LabelCandidates
from taxotune.metrics.tree_scores import Scores
from taxotune.storage.audit_folder import AuditFolder
from taxotune.storage.folder import StorageError
from taxotune.storage.records import BASELINE
from taxotune.storage.sweep_folder import SweepFolder

_FOLDS = 5
# Costs were recorded on the sweep's hardware, which may have been much faster than this.
_BUDGETS_BEFORE_GIVING_UP = 3


@dataclass(frozen=True)
class HeldOut:
    probabilities: Scores
    labels: LabelMatrix
    """Both are for all rows, in their order."""
    weights: dict[str, float]
    """Of the families that took part."""
    notes: list[str]


def score_every_row(sweep: SweepFolder, context: Context, seconds: float) -> HeldOut:
    """By the best ensemble whose scores for the rows never held out take about `seconds`."""
    data, rest, notes = sweep.data, _Rest(sweep, context), []
    gold = rest.problem.targets[data.split.validation_rows()]
    candidates = _entrants(sweep, rest)
    cheapest = min(candidates, key=lambda candidate: candidate.seconds_per_text)
    affordable = [e for e in candidates if e.seconds_per_text <= seconds or e is cheapest]
    if (best := candidates[0]) is not affordable[0]:
        notes.append(
            f"Left out {best.name}, which would take about {best.seconds_per_text:,.0f} s. "
            "A larger --budget brings it in."
        )
    while True:
        ensemble = fit_ensemble(
            affordable, gold, data.validation_task, rest.problem.metric, seconds
        )
        scores = []
        try:
            for candidate in ensemble.candidates:
                limit = _BUDGETS_BEFORE_GIVING_UP * seconds if affordable[1:] else math.inf
                scores.append(rest.completed(candidate, limit))
            break
        except (OutOfTime, InputError, OSError) as error:
            if not affordable[1:]:
                raise
            notes.append(f"Left out {candidate.name}: {error}")
            affordable = [e for e in affordable if e.member.trial != candidate.member.trial]
    members, task = [candidate.member for candidate in ensemble.candidates], data.task
    probabilities = ensemble.decoder.probabilities(combine(scores, members, task), task)
    weights = dict.fromkeys((candidate.name for candidate in ensemble.candidates), 0.0)
    for candidate in ensemble.candidates:
        weights[candidate.name] += candidate.member.weight
    labels = LabelCandidates(probabilities, task).choose(ensemble.decoder)
    return HeldOut(probabilities, labels, weights, notes)


def _entrants(sweep: SweepFolder, rest: "_Rest") -> list[Candidate]:
    """What was shipped, and each family's best. In place of a time to predict they have a cost."""
    trials, found = sweep.trials(), {}
    for contender in Leaderboard(sweep, trials).by_name.values():
        for trial, member in zip(contender.trials, contender.manifest.members, strict=True):
            # A family's first trial pays for the features or vectors that later ones share.
            setup = next(t.seconds for t in trials if t.family == trial.family and t.curve)
            cost = setup + rest.split.folds * trial.seconds / sweep.data.split.folds
            scores = sweep.validation(trial.trial)[0]
            free = not rest.split.folds or rest.kept.has_scores(trial.trial)
            found[trial.trial] = trial, Candidate(trial.family, member, scores, 0 if free else cost)
    if not found:
        raise InputError(f"No trial in {sweep.folder} has run to its end. See `taxotune status`.")
    ranked = sorted(found.values(), key=lambda pair: (pair[0].family == BASELINE, -pair[0].score))
    return [candidate for _, candidate in ranked]


class _Rest:
    """The rows that the sweep never held out, in folds of their own."""

    def __init__(self, sweep: SweepFolder, context: Context) -> None:
        self._sweep, self._context, self.kept = sweep, context, AuditFolder(sweep)

    @cached_property
    def split(self) -> Split:
        data = self._sweep.data
        rest = np.flatnonzero(data.split.fold_of_row == NEVER_HELD_OUT)
        fold_of_row = np.full(len(data.rows), NEVER_HELD_OUT, dtype=np.intp)
        if len(rest):
            folds = math.ceil(_FOLDS * len(rest) / len(data.rows) - 0.1) or 1
            dealt = split_rows([data.rows[row] for row in rest], folds=folds, seed=0)
            # Where no label has two texts, none is dealt.
            fold_of_row[rest] = np.maximum(dealt.fold_of_row, 0)
        return Split(fold_of_row)

    @cached_property
    def problem(self) -> Problem:
        whole = Problem.of(self._sweep.data, self._sweep.settings["metric"])
        return replace(whole, split=self.split)

    def completed(self, candidate: Candidate, seconds: float) -> Scores:
        """Its scores for all rows, in their order."""
        parts, order = [candidate.scores], [self._sweep.data.split.validation_rows()]
        if self.split.folds:
            parts.append(self._scores(candidate, seconds))
            order.append(self.split.validation_rows())
        return stack(parts)[np.argsort(np.concatenate(order))]

    def _scores(self, candidate: Candidate, seconds: float) -> Scores:
        member = candidate.member
        if (kept := self.kept.scores(trial := member.trial or 0)) is not None:
            return kept
        context = replace(self._context, deadline=time.monotonic() + seconds)
        # Only the scores are wanted: neither the lower rungs nor a fitted decoder.
        params = member.params | {"decoding": "fixed"}
        validation = CrossValidation(self.problem, family_named(member.family), params, context)
        validation.rungs = [Rung(self.split.folds, 1.0)]
        validation.run()
        with suppress(StorageError):
            self.kept.put_scores(trial, validation.scores)
        return validation.scores
