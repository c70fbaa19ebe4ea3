"""What a family's work costs in seconds: its own estimates, corrected by what was measured."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from taxotune.classifiers.families import Family
from taxotune.experiment.cross_validation import rungs_of
from taxotune.experiment.experiment import Experiment
from taxotune.search_spaces.ranges import Params
from taxotune.search_spaces.space import Cost
from taxotune.storage.records import ROW_SHARE, Trial

_SECONDS_PER_TRIAL = 0.3
_SECONDS_PER_DECODED_CELL = 1e-6
# The machine's measured speed counts as much as this many seconds of the family's own trials.
_PRIOR_SECONDS = 5.0
_CELLS_OF_A_WIDE_ROW = 400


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
    """What the costs of all families of a sweep have in common."""

    experiment: Experiment
    machine_time_factor: float = 1.0
    cached: set[str] = field(default_factory=set)
    """The shared work that is done."""
    encoder_timings: Timings = field(default_factory=Timings)
    """Of all families that run an encoder, whose estimates tend to err alike."""

    @cached_property
    def validation_rows(self) -> int:
        return len(self.experiment.data.split.validation_rows())

    @property
    def validation_cells(self) -> int:
        task = self.experiment.data.task
        return self.validation_rows * (_CELLS_OF_A_WIDE_ROW if task.wide else len(task.tree))

    def noise(self, score: float) -> float:
        """About the standard error of a validation score."""
        return max(0.01, math.sqrt(max(0, score * (1 - score)) / self.validation_rows))


class FamilyCosts:
    def __init__(self, family: Family, context: CostContext) -> None:
        self._family = family
        self._context = context
        self._profile = context.experiment.profile
        split = context.experiment.data.split
        self._rungs = rungs_of(family, split)
        self._all_rows = self._profile.rows + len(split.held_out_rows(0))
        self._timings = Timings()
        self._costs: dict[tuple[Any, ...], Cost] = {}
        self.timed: dict[float, float] = {}
        """For each estimated time to predict a text, the least that was measured."""

    def add(self, trial: Trial) -> None:
        if trial.estimate:
            self._timings.add(trial)
            if self._family.wants_gpu:
                self._context.encoder_timings.add(trial)

    def add_speed(self, trial: Trial) -> None:
        estimated = self.cost(trial.params).scoring if trial.seconds_per_text else 0
        if estimated:
            self.timed[estimated] = min(trial.seconds_per_text, self.timed.get(estimated, math.inf))

    @property
    def time_factor(self) -> float:
        prior = self._context.machine_time_factor
        if self._family.wants_gpu:
            prior = max(prior, self._context.encoder_timings.time_factor(prior))
        return self._timings.time_factor(prior)

    def cost(self, params: Params) -> Cost:
        key = tuple(params.items())
        if key not in self._costs:
            rows = math.ceil(params.get(ROW_SHARE, 1) * self._profile.rows)
            self._costs[key] = self._family.cost(params, replace(self._profile, rows=rows))
        return self._costs[key]

    def uncached(self, params: Params) -> dict[str, float]:
        """The shared work that is not in the cache yet, by key."""
        cost = self.cost(params)
        pieces = {cost.setup_key: cost.setup, **cost.shared_setup}
        cached = self._context.cached
        return {key: work for key, work in pieces.items() if key and key not in cached}

    def work(self, params: Params, rungs: int | None = None) -> float:
        """The estimate for the first `rungs` rungs, before any correction."""
        cost = self.cost(params)
        reached = (self._rungs[-1:] if ROW_SHARE in params else self._rungs)[:rungs]
        runs = reached[-1].folds * reached[-1].share
        if not self._family.trains_in_steps:
            runs += sum(rung.share for rung in reached[:-1] if rung.share < 1)
        uncached = self.uncached(params)
        setup = sum(uncached.values())
        if cost.setup_is_per_fold:
            setup += (runs - 1) * uncached.get(cost.setup_key, 0)
        decoding = self._context.validation_cells * _SECONDS_PER_DECODED_CELL
        return _SECONDS_PER_TRIAL + decoding + runs * cost.run + setup

    def trial_seconds(self, params: Params) -> float:
        return self.time_factor * self.work(params)

    def refit_seconds(self, params: Params) -> float:
        cost = self._family.cost(params, replace(self._profile, rows=self._all_rows))
        setup = cost.setup if cost.setup_is_per_fold else 0
        return self.time_factor * (cost.run + setup)

    def seconds_per_text(self, params: Params) -> float:
        """In proportion to the most alike config that has been timed, if there is one."""
        estimated = self._family.cost(params, self._profile).scoring
        if not self.timed:
            return self.time_factor * estimated
        nearest = min(self.timed, key=lambda other: abs(other - estimated))
        return self.timed[nearest] * estimated / nearest

    def scoring_seconds(self, params: Params, texts: int) -> float:
        """Loading the model included."""
        loading = 2.0 if self._family.pretrained else 0.5
        return self.time_factor * loading + texts * self.seconds_per_text(params)

    def test_seconds(self, params: Params) -> float:
        """Frozen sentence vectors of the test texts, once made, serve every family."""
        rows = len(self._context.experiment.data.test_rows)
        if not rows:
            return 0.0
        a_text = self.seconds_per_text(params)
        vectors = self.test_vectors(params)
        if vectors and vectors <= self._context.cached:
            a_text = min(1e-3 * self.time_factor, a_text)
        return 0.1 + rows * a_text

    def test_vectors(self, params: Params) -> set[str]:
        """Keys for the shared work that scoring the test texts leaves in the cache."""
        if self._family.slow:
            return set()
        return {f"test {key}" for key in self.cost(params).shared_setup}
