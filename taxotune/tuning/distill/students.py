"""Finding the best model that is quick enough."""

import os
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, chain, zip_longest
from operator import or_

from taxotune.classifiers.deadline import OutOfTime
from taxotune.classifiers.families import BUILT_IN
from taxotune.classifiers.learner import Context, Learner
from taxotune.experiment.cross_validation import CrossValidation, Problem, Rung
from taxotune.inference.abstaining import with_abstention
from taxotune.inference.predictor import Predictor
from taxotune.inference.timing import seconds_a_text
from taxotune.metrics.decoding import Decoder
from taxotune.search_spaces.ranges import Params
from taxotune.search_spaces.space import Profile, Space
from taxotune.storage.model_folder import Manifest, Member
from taxotune.storage.records import Dataset, Trial

# The last fit has more rows, and a busy moment must not turn a promise false.
_SHARE_OF_THE_LIMIT = 0.8
_MOST_BEHIND_ON_A_FOLD = 0.015
_RUNS_FOR_THE_LAST_FIT = 2


@dataclass(frozen=True)
class Student:
    family: str
    validation: CrossValidation
    seconds_a_run: float

    @property
    def score(self) -> float:
        return self.validation.curve[-1]


class StudentSearch:
    best: Student | None = None
    scored = 0
    least_seconds = float("inf")
    """For one text, by the quickest that was tried."""

    def __init__(self, data: Dataset, problem: Problem, context: Context, limit: float) -> None:
        self._data, self._problem, self._context, self._limit = data, problem, context, limit

    def run(self, profile: Profile, best_trials: dict[str, Trial]) -> None:
        """Try each family's starting configs in turn, while the budget lasts."""
        spaces = {name: BUILT_IN[name].space(profile) for name in students_for(profile)}
        turns = zip_longest(*(_configs(n, spaces[n], best_trials.get(n)) for n in spaces))
        for name, params in filter(None, chain.from_iterable(turns)):
            for cheaper in accumulate([params, *spaces[name].allowed_cheaper_variants()], or_):
                if self._is_settled_by(name, cheaper):
                    break

    def trained(self) -> Predictor:
        """The best student, after a last fit on all rows."""
        assert self.best is not None
        name, validation = self.best.family, self.best.validation
        unhurried = replace(self._context, deadline=float("inf"))
        learner = BUILT_IN[name].learner_class()(validation.params, unhurried)
        self._problem.train(learner, None)
        manifest = replace(self._manifest(name, learner), decoder=validation.decoder())
        return Predictor(with_abstention(manifest, validation.scores, self._data), [learner])

    def _is_settled_by(self, name: str, params: Params) -> bool:
        """Whether there is no point in trying a quicker form of this config."""
        best, folds, started = self.best, self._problem.split.folds, time.monotonic()
        a_run = best.seconds_a_run if best else 0
        deadline = self._context.deadline - _RUNS_FOR_THE_LAST_FIT * a_run
        if started + folds * a_run > deadline:
            return True
        context = replace(self._context, deadline=deadline)
        validation = CrossValidation(self._problem, BUILT_IN[name], params, context)
        validation.rungs = list(dict.fromkeys([Rung(1, 1.0), Rung(folds, 1.0)]))
        try:
            first_score, a_run = validation.run_next_rung(), time.monotonic() - started
            if self._seconds_a_text(name, validation.learner) > _SHARE_OF_THE_LIMIT * self._limit:
                return False
            behind = best and first_score < best.validation.curve[0] - _MOST_BEHIND_ON_A_FOLD
            ends = time.monotonic() + (folds - 1 + _RUNS_FOR_THE_LAST_FIT) * a_run
            if behind or ends > self._context.deadline:
                return True
            score = validation.run()
        except OutOfTime:
            return True
        self.scored += 1
        if best is None or score > best.score:
            self.best = Student(name, validation, (time.monotonic() - started) / folds)
        return True

    def _seconds_a_text(self, name: str, learner: Learner) -> float:
        predictor = Predictor(self._manifest(name, learner), [learner])
        seconds = seconds_a_text(predictor, self._data.rows)
        self.least_seconds = min(self.least_seconds, seconds)
        return seconds

    def _manifest(self, name: str, learner: Learner) -> Manifest:
        params, context = learner.params, self._context
        member = Member(
            folder=name,
            family=name,
            params=params,
            seed=context.seed,
            threads=os.cpu_count() or 1,
            revision=context.revisions.get(params.get("encoder", "")),
        )
        return Manifest.of(self._data, member, Decoder())


def students_for(profile: Profile) -> list[str]:
    """The pretrained ones first: they know words that the texts lack, and seldom lose."""
    able = [
        name
        for name, family in BUILT_IN.items()
        if family.student
        and not family.skip_reason(profile.task, profile.rows, named=False)
        and (profile.encoders or not family.pretrained)
    ]
    return sorted(able, key=lambda name: not BUILT_IN[name].pretrained)


def _configs(name: str, space: Space, best: Trial | None) -> Iterator[tuple[str, Params]]:
    found = [space.starts[0] | best.params] if best else []
    return ((name, params) for params in found + [one for one in space.starts if one not in found])
