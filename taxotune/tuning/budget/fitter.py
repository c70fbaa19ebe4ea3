"""Making a trial fit the budget and the speed limit, and saying so where it cannot."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from taxotune.datasets.formats.table import rounded
from taxotune.search_spaces.ranges import Params
from taxotune.storage.records import ROW_SHARE
from taxotune.tuning.budget.family_state import FamilyState
from taxotune.tuning.budget.schedule import SAFETY, Schedule

# The most of the budget that one trial takes.
_EXPENSIVE_TRIAL = 0.45
_CHEAP_TRIAL = 0.1
_SECONDS_FOR_A_LAST_RESORT = 4.0
_FEWEST_ROWS = 500
# By how many times a model's speed may be misjudged until one of its family has been timed.
_UNTIMED_ERROR = 4


@dataclass
class BudgetFitter:
    schedule: Schedule
    state: FamilyState
    reserved: float
    """Seconds that the trial must leave for finalizing the leader."""

    def fitted(self, proposed: Params) -> Params | None:
        """The config, made cheap enough for the limits; `None` if it cannot be."""
        state = self.state
        costs = state.costs
        left = (self.schedule.left - self.reserved) / SAFETY
        if self._is_last_resort:
            allowance = max(_EXPENSIVE_TRIAL * left, _SECONDS_FOR_A_LAST_RESORT)
            return self._on_fewer_rows(self.made_cheaper(proposed, allowance), allowance)
        if self._runs_as_given:
            return proposed if costs.trial_seconds(proposed) <= left else None
        insist = self._is_first and state.searched.asked_for
        quick = self._made_quicker(proposed)
        if self._is_too_slow(quick) and not insist:
            return None
        aim = allowance = self._share * self.schedule.deadline
        with_refit = self._seconds_with_refit(quick)
        if self._is_first:
            # Only a first trial shrinks to the time left: a stunted later one could not win.
            aim = min(left * costs.trial_seconds(quick) / with_refit, allowance)
        params = self.made_cheaper(quick, aim)
        # What shipped before is known to be good, so it runs as it is if it fits at all.
        if proposed in state.searched.inherited and with_refit <= left:
            params = quick
            insist = True
        if insist:
            fits = costs.trial_seconds(params) <= left
        else:
            fits = (
                costs.trial_seconds(params) <= allowance
                and self._seconds_with_refit(params) <= left
                and self._is_worth_its_vectors(params, proposed)
            )
        return params if fits and state.study.is_new(params) else None

    def ways_to_run(self, proposed: Params) -> Iterator[Params]:
        """As fitted and, in case that leaves no time to finalize, a start's mildest variant."""
        if params := self.fitted(proposed):
            yield params
            mildest = params | next(self.state.searched.space.allowed_cheaper_variants(), {})
            is_another = mildest != params and self.state.study.is_new(mildest)
            if is_another and proposed in self.state.starts and not self._runs_as_given:
                yield mildest

    def made_cheaper(self, params: Params, allowance: float) -> Params:
        return self._cut_down(params, self.state.costs.trial_seconds, allowance)

    def reserve_seconds(self, seconds: float) -> float:
        """How long before the deadline a trial gives up. The only hope of a model never does."""
        quick = seconds <= _SECONDS_FOR_A_LAST_RESORT or seconds > self.schedule.left
        return -math.inf if quick and self._is_last_resort else self.reserved

    def note_on_cuts(self, proposed: Params, params: Params) -> str:
        state = self.state
        if ROW_SHARE in params:
            minutes = self._minutes(state.costs.trial_seconds(proposed) / _EXPENSIVE_TRIAL)
            return (
                f"To fit the budget, {state.name} starts on {params[ROW_SHARE]:.0%} of the rows. "
                f"For all of them, give --budget {minutes}m or more."
            )
        cut = [f"{name} {value}" for name, value in params.items() if value != proposed.get(name)]
        if not (cut and self._is_first and not state.trials and state.searched.asked_for):
            return ""
        limit = "--max-predict-time" if params == self._made_quicker(proposed) else "the budget"
        return f"To fit {limit}, {state.name} starts with {', '.join(cut)}."

    def note_on_skipping(self, cheapest: float) -> str:
        state = self.state
        start = state.searched.space.starts[0]
        quickest = self._made_quicker(start)
        if self._is_too_slow(quickest) and not state.searched.asked_for:
            milliseconds = 1000 * state.costs.seconds_per_text(quickest)
            return (
                f"Skipped {state.name}: at about {rounded(milliseconds)} ms a text it would miss "
                "--max-predict-time. To try it anyway, name it in --families."
            )
        # Its share may have been too small, or the other families may have used the time.
        needed = max(cheapest / self._share, self.schedule.deadline + 2 * cheapest)
        remedy = "" if state.searched.asked_for else ", or name it in --families"
        return (
            f"Skipped {state.name}: its cheapest trial needs about {cheapest:.0f} s and a refit, "
            f"more than the budget can spare. Give --budget {self._minutes(needed)}m or "
            f"more{remedy}."
        )

    def _seconds_with_refit(self, params: Params) -> float:
        return self.state.costs.trial_seconds(params) + self.state.costs.refit_seconds(params)

    def _made_quicker(self, params: Params) -> Params:
        """The variants that are quicker are smaller too, and no size can be told beforehand."""
        allowance = 0 if self.state.is_too_large else self._speed_allowance
        return self._cut_down(params, self.state.costs.seconds_per_text, allowance)

    def _is_too_slow(self, params: Params) -> bool:
        return self.state.costs.seconds_per_text(params) > self._speed_allowance

    @property
    def _speed_allowance(self) -> float:
        limit = self.state.experiment.time_limit
        return limit if self.state.costs.timed else _UNTIMED_ERROR * limit

    def _cut_down(
        self, params: Params, seconds: Callable[[Params], float], allowance: float
    ) -> Params:
        """`params`, cut down no further than it takes to fit, or as far as it goes."""
        for change in self.state.searched.space.allowed_cheaper_variants():
            if seconds(params) <= allowance:
                break
            params = min(params, params | change, key=seconds)
        return params

    def _on_fewer_rows(self, params: Params, allowance: float) -> Params:
        """`params`, on no smaller a share of the rows than it takes to fit."""
        share = params.get(ROW_SHARE, 1.0)
        rows = self.state.experiment.profile.rows
        while self.state.costs.trial_seconds(params) > allowance and share * rows > _FEWEST_ROWS:
            share = float(f"{0.8 * share:.2g}")
            params = params | {ROW_SHARE: share}
        return params

    def _minutes(self, seconds: float) -> int:
        """A budget to advise. The deadline is at least three fifths of the one that was given."""
        return math.ceil(max(SAFETY * seconds, self.schedule.deadline / 0.6 + 1) / 60)

    @property
    def _runs_as_given(self) -> bool:
        return bool(self.state.to_rerun) or self.state.experiment.settings.sampler == "grid"

    @property
    def _is_first(self) -> bool:
        return self.schedule.awaits_first_score(self.state)

    @property
    def _is_last_resort(self) -> bool:
        """While there is no model and none under way, a trial starts, if need be on few rows."""
        return not (self.state.family.pretrained or self.schedule.running or self.schedule.leader)

    @property
    def _share(self) -> float:
        """Of the budget, for one trial. The fewer the families, the more each may take."""
        if self.state.family.slow or self.state.family.pretrained:
            return _EXPENSIVE_TRIAL
        states = self.schedule.states.values()
        rivals = sum(not (state.retired or state.searched.is_baseline) for state in states)
        return max(_CHEAP_TRIAL, min(_EXPENSIVE_TRIAL, 0.9 / max(1, rivals)))

    def _is_worth_its_vectors(self, params: Params, proposed: Params) -> bool:
        """Embedding the texts anew is expensive, so it is left to the starting configs."""
        if proposed in self.state.starts or self._is_first:
            return True
        costs = self.state.costs
        vectors = costs.cost(params).shared_setup
        new = costs.uncached(params).keys() - self.schedule.setups_under_way()
        seconds = costs.time_factor * sum(vectors.get(key, 0.0) for key in new)
        return seconds <= _CHEAP_TRIAL * self.schedule.deadline
