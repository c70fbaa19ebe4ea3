"""One family as the planner sees it: its study, its trials and its costs."""

import math
from dataclasses import dataclass, field

from taxotune.search_spaces.ranges import Params
from taxotune.storage.records import FinalizeRecord, Trial
from taxotune.tuning.budget.costs import CostContext, FamilyCosts
from taxotune.tuning.sampler import Study
from taxotune.tuning.searched_families import SearchedFamily

_FAILURES_AT_FIRST = 3
_FAILURES_AFTER_A_SUCCESS = 10
_REAL_GAIN_IN_STANDARD_ERRORS = 0.2


@dataclass
class FamilyState:
    searched: SearchedFamily
    study: Study
    context: CostContext
    trials: list[Trial] = field(default_factory=list)
    """Those that have ended, in that order."""
    trials_counted: int = 0
    seconds_spent: float = 0.0
    best: Trial | None = None
    """Of those whose model is there, the first that the experiment would ship."""
    to_rerun: list[Trial] = field(default_factory=list)
    finalized: FinalizeRecord | None = None
    retired: bool = False
    gpu_share: float = 0.0
    """The most of a card's memory that one of its trials took."""
    rests_until: float = 0.0
    """Set when none of several configs fitted the limits: proposing more costs time too."""
    trials_without_gain: int = 0
    _failures_in_a_row: int = 0
    _score_at_last_gain: float = -math.inf
    _proposed: Params | None = None

    def __post_init__(self) -> None:
        self.name = self.searched.name
        self.family = self.searched.family
        self.experiment = self.context.experiment
        self.on_gpu = self.experiment.gpu and self.family.wants_gpu
        self.starts = list(self.study.starts)
        self.costs = FamilyCosts(self.family, self.context)

    @property
    def needs_finalizing(self) -> bool:
        if self.best is None:
            return False
        return self.finalized is None or self.finalized.trial != self.best.trial

    @property
    def may_ship(self) -> bool:
        return self.best is not None and self.experiment.may_ship(self.best)

    @property
    def is_too_large(self) -> bool:
        return self.best is not None and self.best.size > self.experiment.size_limit

    @property
    def keeps_failing(self) -> bool:
        allowed = _FAILURES_AFTER_A_SUCCESS if self.best else _FAILURES_AT_FIRST
        return self._failures_in_a_row >= allowed and self.experiment.settings.sampler != "grid"

    def next_config(self) -> Params | None:
        """That of a cut trial, or else a new one. It stays the same until it is dropped."""
        if self.to_rerun:
            return self.to_rerun[0].params
        if self._proposed is None and not self.retired:
            self._proposed = self.study.propose()
            self.retired = self._proposed is None
        return None if self.retired else self._proposed

    def trial_needs_a_card(self, params: Params | None = None) -> bool:
        """By default for its next config. Under a speed limit, all are timed on one device."""
        if (
            not (self.on_gpu and self.family.only_embeds)
            or self.experiment.settings.max_predict_time
        ):
            return self.on_gpu
        params = params or self.next_config()
        vectors = self.costs.cost(params).shared_setup.keys() if params else set()
        return not vectors <= self.context.cached

    def drop_config(self) -> None:
        if self.to_rerun:
            self.to_rerun.pop(0)
        else:
            self._proposed = None

    def remember(self, trial: Trial, *, has_model: bool) -> None:
        """A trial of an earlier run, whose cache is gone and whose trouble may be over."""
        self.trials.append(trial)
        self.study.record(trial)
        self.costs.add(trial)
        if trial.counts:
            self.trials_counted += 1
        self.seconds_spent += trial.seconds
        self.gpu_share = max(self.gpu_share, trial.gpu_share)
        if has_model and trial.status == "complete":
            self.best = self.experiment.ranked([self.best, trial])[0] if self.best else trial

    def record(self, trial: Trial, *, has_model: bool) -> None:
        self.remember(trial, has_model=has_model)
        self.costs.add_speed(trial)
        self._failures_in_a_row = self._failures_in_a_row + 1 if trial.status == "failed" else 0
        self.trials_without_gain += 1
        if self.best:
            least = _REAL_GAIN_IN_STANDARD_ERRORS * self.context.noise(self.best.score)
            if self.best.score > self._score_at_last_gain + least:
                self._score_at_last_gain = self.best.score
                self.trials_without_gain = 0
        if trial.curve:
            self.context.cached.update(self.costs.uncached(trial.params))
