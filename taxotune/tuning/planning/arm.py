"""One family as the planner sees it: its study, its trials, and what its work costs."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from taxotune.corpus.splits import Split
from taxotune.search_spaces.ranges import Params
from taxotune.search_spaces.space import Profile, Space
from taxotune.store.records import Final, Trial
from taxotune.trainables.families import Family
from taxotune.trainables.validation import rungs_of
from taxotune.tuning.jobs import Job
from taxotune.tuning.planning.study import Study

_SECONDS_PER_TRIAL = 0.3
_SECONDS_PER_DECODED_CELL = 1e-6
# The machine's measured speed counts as much as this many seconds of the family's own trials.
_PRIOR_SECONDS = 5.0
_FAILURES_AT_FIRST = 3
_FAILURES_AFTER_A_SUCCESS = 10


@dataclass
class Arm:
    name: str
    learner: str
    family: Family
    space: Space
    study: Study
    profile: Profile
    split: Split
    machine_slowness: float
    paid: set[str] = field(default_factory=set)
    """The shared work that is in the cache. All arms have the same set."""
    trials: list[Trial] = field(default_factory=list)
    """Those that have ended, in that order."""
    trials_counted: int = 0
    seconds_spent: float = 0.0
    best: Trial | None = None
    to_rerun: list[Trial] = field(default_factory=list)
    final: Final | None = None
    retired: bool = False
    gpu_share: float = 0.0
    """The most of a card's memory that one of its trials took."""
    rests_until: float = 0.0
    """Set when none of several configs fitted the time left: proposing more costs time too."""
    _failures_in_a_row: int = 0
    _trials_since_best: int = 0
    _measured: float = 0.0
    _estimated: float = 0.0
    _proposed: Params | None = None

    def __post_init__(self) -> None:
        self.rungs = rungs_of(self.family, self.split)
        self._decoded_cells = len(self.split.validation_rows()) * self.profile.labels

    @property
    def on_gpu(self) -> bool:
        return self.profile.gpu and self.family.wants_gpu

    @property
    def needs_final(self) -> bool:
        best = self.best
        return best is not None and (self.final is None or self.final.trial != best.trial)

    @property
    def keeps_failing(self) -> bool:
        return self._failures_in_a_row >= (
            _FAILURES_AFTER_A_SUCCESS if self.best else _FAILURES_AT_FIRST
        )

    @property
    def slowness(self) -> float:
        """Measured seconds for each estimated one."""
        prior = _PRIOR_SECONDS
        return (self._measured + prior * self.machine_slowness) / (self._estimated + prior)

    def next_config(self) -> Params | None:
        """That of a cut trial, or else a new one. It stays the same until it is dropped."""
        if self.to_rerun:
            return self.to_rerun[0].params
        if self._proposed is None and not self.retired:
            self._proposed = self.study.propose()
            self.retired = self._proposed is None
        return None if self.retired else self._proposed

    def drop_config(self) -> None:
        if self.to_rerun:
            self.to_rerun.pop(0)
        else:
            self._proposed = None

    def job(self, kind: Any, number: int, params: Params, **details: Any) -> Job:
        own: dict[str, Any] = {"family": self.name, "learner": self.learner, "on_gpu": self.on_gpu}
        return Job(kind=kind, trial=number, params=params, **own, **details)

    def unpaid_setup(self, params: Params) -> str | None:
        key = self.family.cost(params, self.profile).setup_key
        return key if key and key not in self.paid else None

    def work(self, params: Params, rungs: int | None = None) -> float:
        """The estimate for the first `rungs` rungs, before any correction."""
        cost, reached = self.family.cost(params, self.profile), self.rungs[:rungs]
        runs = reached[-1].folds * reached[-1].share
        if not self.family.trains_in_steps:
            runs += sum(rung.share for rung in reached[:-1] if rung.share < 1)
        setups = (runs if cost.setup_is_per_fold else 1) if self.unpaid_setup(params) else 0
        decoding = self._decoded_cells * _SECONDS_PER_DECODED_CELL
        return _SECONDS_PER_TRIAL + decoding + runs * cost.run + setups * cost.setup

    def seconds(self, params: Params) -> float:
        return self.slowness * self.work(params)

    def refit_seconds(self, params: Params) -> float:
        cost = self.family.cost(params, replace(self.profile, rows=len(self.split.fold_of_row)))
        return self.slowness * (cost.run + cost.setup * cost.setup_is_per_fold)

    def scoring_seconds(self, params: Params, texts: int) -> float:
        """Loading the model included."""
        loading = 2.0 if self.family.pretrained else 0.5
        return self.slowness * (loading + texts * self.family.cost(params, self.profile).scoring)

    def economised(self, params: Params, allowance: float) -> Params:
        """`params`, cut down no further than it takes to fit, or as far as it goes."""
        for change in self.space.allowed_economies():
            if self.seconds(params) <= allowance:
                break
            params = min(params, params | change, key=self.work)
        return params

    def remember(self, trial: Trial) -> None:
        """A trial of an earlier run, whose cache is gone and whose trouble may be over."""
        self.trials.append(trial)
        self.study.record(trial)
        self.trials_counted += trial.counts
        self.seconds_spent += trial.seconds
        self._trials_since_best += 1
        self.gpu_share = max(self.gpu_share, trial.gpu_share)
        if trial.status == "complete" and (self.best is None or trial.score > self.best.score):
            self.best, self._trials_since_best = trial, 0
        if trial.estimate:
            self._measured += trial.seconds + trial.seconds_short
            self._estimated += trial.estimate

    def record(self, trial: Trial) -> None:
        self.remember(trial)
        self._failures_in_a_row = self._failures_in_a_row + 1 if trial.status == "failed" else 0
        if trial.curve and (key := self.unpaid_setup(trial.params)):
            self.paid.add(key)

    def promise(self, leader: float, noise: float) -> float:
        """How much time this family deserves: more when near the leader or still improving."""
        best = self.best
        if best is None:
            return 1.0
        # A family that has hardly been tuned may still close a gap of several points.
        headroom = 0.02 / len(self.trials) ** 0.5
        nearness = math.exp(-(leader - best.score) / (noise + headroom))
        return (0.02 + nearness) / (1 + self._trials_since_best / 20)
