"""Making a trial fit the budget, and saying so where it cannot."""

import math
from dataclasses import dataclass

from taxotune.experiment.cross_validation import ROW_SHARE
from taxotune.search_spaces.ranges import Params
from taxotune.tuning.budget.bandit import scout_of
from taxotune.tuning.budget.family_state import FamilyState
from taxotune.tuning.budget.schedule import SAFETY, Schedule

# The most of the budget that one trial takes.
_EXPENSIVE_TRIAL = 0.45
_CHEAP_TRIAL = 0.1
_SECONDS_FOR_A_LAST_RESORT = 4.0


@dataclass
class BudgetFitter:
    table: Schedule
    state: FamilyState
    held_back: float
    """Seconds that the trial must leave for the leader's last fit."""

    def fitted(self, proposed: Params) -> Params | None:
        """The config, made cheap enough for the budget; `None` if it cannot be."""
        state, left = self.state, (self.table.left - self.held_back) / SAFETY
        if self._is_last_resort:
            allowance = max(_EXPENSIVE_TRIAL * left, _SECONDS_FOR_A_LAST_RESORT)
            return state.on_fewer_rows(state.made_cheaper(proposed, allowance), allowance)
        seconds = state.seconds(proposed)
        if state.to_rerun:
            return proposed if seconds <= left else None
        allowance, first = self._share * self.table.deadline, self._is_first
        # Only a first trial shrinks to the time left: a stunted later one could not win.
        with_refit = seconds + state.refit_seconds(proposed)
        aim = min(left * seconds / with_refit, allowance) if first else allowance
        params, insist = state.made_cheaper(proposed, aim), first and state.entry.asked_for
        # What shipped before is known to be good, so it runs as it is if it fits at all.
        if proposed in state.entry.inherited and with_refit <= left:
            params, insist = proposed, True
        fits = state.seconds(params) <= (left if insist else min(left, allowance))
        fits &= insist or self._is_worth_its_vectors(params, proposed)
        return params if fits and state.study.is_new(params) else None

    def reserve_seconds(self, seconds: float) -> float:
        """How long before the deadline a trial gives up. The only hope of a model never does."""
        quick = seconds <= _SECONDS_FOR_A_LAST_RESORT or seconds > self.table.left
        return -math.inf if quick and self._is_last_resort else self.held_back

    def is_cheap(self, params: Params) -> bool:
        return self.state.seconds(params) <= _CHEAP_TRIAL * self.table.deadline

    def note_on_cuts(self, proposed: Params, params: Params) -> str:
        state = self.state
        if ROW_SHARE in params:
            return (
                f"To fit the budget, {state.name} starts on {params[ROW_SHARE]:.0%} of the rows. For "
                f"all of them, give --budget {self._minutes(state.seconds(proposed) / _EXPENSIVE_TRIAL)}m "
                "or more."
            )
        cut = [f"{name} {value}" for name, value in params.items() if value != proposed.get(name)]
        told = cut and self._is_first and not state.trials and state.entry.asked_for
        return f"To fit the budget, {state.name} starts with {', '.join(cut)}." if told else ""

    def note_on_skipping(self, cheapest: float) -> str:
        state, start = self.state, self.state.starts[0]
        if not (state.family.slow or self._is_worth_its_vectors(start, start)):
            return (
                f"Skipped {state.name}: it would have to embed the texts anew, which takes about "
                f"{state.seconds(start):.0f} s. To try it anyway, name it in --families."
            )
        # Its share may have been too small, or the other families may have used the time.
        needed = max(cheapest / self._share, self.table.deadline + 2 * cheapest)
        remedy = "" if state.entry.asked_for else ", or name it in --families"
        return (
            f"Skipped {state.name}: its cheapest trial needs about {cheapest:.0f} s, more than the "
            f"budget can spare. Give --budget {self._minutes(needed)}m or more{remedy}."
        )

    def _minutes(self, seconds: float) -> int:
        """A budget to advise. The deadline is at least three fifths of the one that was given."""
        return math.ceil(max(SAFETY * seconds, self.table.deadline / 0.6 + 1) / 60)

    @property
    def _is_first(self) -> bool:
        return not self.state.best and not self.table.jobs(self.state)

    @property
    def _is_last_resort(self) -> bool:
        """While there is no model and none under way, a trial starts, if need be on few rows."""
        return not (self.state.family.pretrained or self.table.running or self.table.ranked())

    @property
    def _share(self) -> float:
        """Of the budget, for one trial. The fewer the families, the more each may take."""
        if self.state.family.slow or self.state.family.pretrained:
            return _EXPENSIVE_TRIAL
        states = self.table.states.values()
        rivals = sum(not (state.retired or state.entry.is_reference) for state in states)
        return max(_CHEAP_TRIAL, min(_EXPENSIVE_TRIAL, 0.9 / max(1, rivals)))

    def _is_worth_its_vectors(self, params: Params, proposed: Params) -> bool:
        """Embedding the texts anew is dear, so it is left to the starting configs that may win."""
        state, vectors = self.state, self.state.cost(params).shared_setup
        new = state.uncached(params).keys() - self.table.setups_under_way()
        seconds = state.time_factor * sum(vectors.get(key, 0.0) for key in new)
        # A family with a scout makes do with the vectors that the scout has paid for.
        promising = proposed in state.starts and not scout_of(state, self.table.states)
        return promising or seconds <= _CHEAP_TRIAL * self.table.deadline
