"""One family as the planner sees it: its study, its trials, and what its work costs."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from taxotune.datasets.splits import Split
from taxotune.experiment.cross_validation import ROW_SHARE, rungs_of
from taxotune.search_spaces.portfolio import edge_over_scout
from taxotune.search_spaces.ranges import Params
from taxotune.search_spaces.space import Cost, Profile
from taxotune.storage.records import FinalizeRecord, Trial
from taxotune.trainables.jobs import Job, Kind
from taxotune.tuning.prepared import SearchedFamily
from taxotune.tuning.sampler import Study

_SECONDS_PER_TRIAL = 0.3
_SECONDS_PER_DECODED_CELL = 1e-6
# The machine's measured speed counts as much as this many seconds of the family's own trials.
_PRIOR_SECONDS = 5.0
_FAILURES_AT_FIRST = 3
_FAILURES_AFTER_A_SUCCESS = 10
_FEWEST_ROWS = 500
_CELLS_OF_A_WIDE_ROW = 400
_REAL_GAIN_IN_STANDARD_ERRORS = 0.2


@dataclass
class Timings:
    measured: float = 0.0
    estimated: float = 0.0

    def add(self, trial: Trial) -> None:
        self.measured += trial.seconds + trial.seconds_short
        self.estimated += trial.estimate

    def time_factor(self, prior: float) -> float:
        """Measured seconds for each estimated one."""
        return (self.measured + _PRIOR_SECONDS * prior) / (self.estimated + _PRIOR_SECONDS)


@dataclass
class CostContext:
    """What all arms of a sweep have in common."""

    profile: Profile
    split: Split
    test_rows: int = 0
    machine_time_factor: float = 1.0
    paid: set[str] = field(default_factory=set)
    """The shared work that is in the cache."""
    encoder_timings: Timings = field(default_factory=Timings)
    """Of all families that run an encoder, whose estimates tend to err alike."""

    def __post_init__(self) -> None:
        self.validation_rows = len(self.split.validation_rows())
        scored = _CELLS_OF_A_WIDE_ROW if self.profile.task.wide else self.profile.labels
        self.validation_cells = self.validation_rows * scored

    def noise(self, score: float) -> float:
        """About the standard error of a validation score."""
        return max(0.01, math.sqrt(score * (1 - score) / self.validation_rows))


@dataclass
class FamilyState:
    entry: SearchedFamily
    study: Study
    costs: CostContext
    trials: list[Trial] = field(default_factory=list)
    """Those that have ended, in that order."""
    trials_counted: int = 0
    seconds_spent: float = 0.0
    best: Trial | None = None
    """Of those whose model is there."""
    to_rerun: list[Trial] = field(default_factory=list)
    final: FinalizeRecord | None = None
    retired: bool = False
    gpu_share: float = 0.0
    """The most of a card's memory that one of its trials took."""
    rests_until: float = 0.0
    """Set when none of several configs fitted the time left: proposing more costs time too."""
    takes_batches: bool = True
    trials_without_gain: int = 0
    _failures_in_a_row: int = 0
    _score_at_last_gain: float = -1.0
    _timings: Timings = field(default_factory=Timings)
    _proposed: Params | None = None
    _costs: dict[tuple[Any, ...], Cost] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.name, self.family = self.entry.name, self.entry.family
        self.on_gpu = self.costs.profile.gpu and self.family.wants_gpu
        self.starts, self.edge = list(self.study.starts), edge_over_scout(self.entry.learner)
        self.rungs = rungs_of(self.family, self.costs.split)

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
    def time_factor(self) -> float:
        prior = self.costs.machine_time_factor
        if self.family.wants_gpu:
            prior = max(prior, self.costs.encoder_timings.time_factor(prior))
        return self._timings.time_factor(prior)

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

    def job(self, kind: Kind, number: int, params: Params, **details: Any) -> Job:
        details |= {"family": self.name, "learner": self.entry.learner, "on_gpu": self.on_gpu}
        return Job(kind=kind, trial=number, params=params, **details)

    def cost(self, params: Params) -> Cost:
        if (key := tuple(params.items())) not in self._costs:
            profile = self.costs.profile
            if ROW_SHARE in params:
                profile = replace(profile, rows=math.ceil(params[ROW_SHARE] * profile.rows))
            self._costs[key] = self.family.cost(params, profile)
        return self._costs[key]

    def inputs(self, params: Params) -> tuple[str, ...]:
        """Names the features or vectors that a config reads."""
        cost = self.cost(params)
        return cost.setup_key, *cost.shared_setup

    def uncached(self, params: Params) -> dict[str, float]:
        """The shared work that is not in the cache yet, by key."""
        cost = self.cost(params)
        pieces = {cost.setup_key: cost.setup, **cost.shared_setup}
        return {key: work for key, work in pieces.items() if key and key not in self.costs.paid}

    def work(self, params: Params, rungs: int | None = None) -> float:
        """The estimate for the first `rungs` rungs, before any correction."""
        cost, reached = self.cost(params), self.rungs[-1:] if ROW_SHARE in params else self.rungs
        reached = reached[:rungs]
        runs = reached[-1].folds * reached[-1].share
        if not self.family.trains_in_steps:
            runs += sum(rung.share for rung in reached[:-1] if rung.share < 1)
        uncached = self.uncached(params)
        later_folds = cost.setup_is_per_fold * (runs - 1) * uncached.get(cost.setup_key, 0)
        decoding = self.costs.validation_cells * _SECONDS_PER_DECODED_CELL
        return (
            _SECONDS_PER_TRIAL + decoding + runs * cost.run + sum(uncached.values()) + later_folds
        )

    def seconds(self, params: Params) -> float:
        return self.time_factor * self.work(params)

    def refit_seconds(self, params: Params) -> float:
        costs = self.costs
        cost = self.family.cost(params, replace(costs.profile, rows=len(costs.split.fold_of_row)))
        return self.time_factor * (cost.run + cost.setup * cost.setup_is_per_fold)

    def seconds_per_text(self, params: Params) -> float:
        return self.time_factor * self.family.cost(params, self.costs.profile).scoring

    def scoring_seconds(self, params: Params, texts: int) -> float:
        """Loading the model included."""
        loading = 2.0 if self.family.pretrained else 0.5
        return self.time_factor * loading + texts * self.seconds_per_text(params)

    def test_seconds(self, params: Params) -> float:
        """Frozen sentence vectors of the test texts, once made, serve every family."""
        rows, cost = self.costs.test_rows, self.cost(params)
        vectors = self.test_vectors(params)
        a_text = min(1e-3, cost.scoring) if vectors and vectors <= self.costs.paid else cost.scoring
        return rows and 0.1 + rows * self.time_factor * a_text

    def test_vectors(self, params: Params) -> set[str]:
        """Keys for the shared work that scoring the test texts leaves in the cache."""
        return (
            set() if self.family.slow else {f"test {key}" for key in self.cost(params).shared_setup}
        )

    def made_cheaper(self, params: Params, allowance: float) -> Params:
        """`params`, cut down no further than it takes to fit, or as far as it goes."""
        for change in self.entry.space.allowed_cheaper_variants():
            if self.seconds(params) <= allowance:
                break
            params = min(params, params | change, key=self.work)
        return params

    def on_fewer_rows(self, params: Params, allowance: float) -> Params:
        """`params`, on no smaller a share of the rows than it takes to fit."""
        share = params.get(ROW_SHARE, 1.0)
        while self.seconds(params) > allowance and share * self.costs.profile.rows > _FEWEST_ROWS:
            params = params | {ROW_SHARE: (share := float(f"{0.8 * share:.2g}"))}
        return params

    def remember(self, trial: Trial, *, has_model: bool = True) -> None:
        """A trial of an earlier run, whose cache is gone and whose trouble may be over."""
        self.trials.append(trial)
        self.study.record(trial)
        self.trials_counted += trial.counts
        self.seconds_spent += trial.seconds
        self.gpu_share = max(self.gpu_share, trial.gpu_share)
        complete = has_model and trial.status == "complete"
        if complete and (self.best is None or trial.score > self.best.score):
            self.best = trial
        if trial.estimate:
            self._timings.add(trial)
        if trial.estimate and self.family.wants_gpu:
            self.costs.encoder_timings.add(trial)

    def record(self, trial: Trial) -> None:
        self.remember(trial)
        self._failures_in_a_row = self._failures_in_a_row + 1 if trial.status == "failed" else 0
        self.trials_without_gain += 1
        if self.best:
            least = _REAL_GAIN_IN_STANDARD_ERRORS * self.costs.noise(self.best.score)
            if self.best.score > self._score_at_last_gain + least:
                self._score_at_last_gain, self.trials_without_gain = self.best.score, 0
        if trial.curve:
            self.costs.paid.update(self.uncached(trial.params))
