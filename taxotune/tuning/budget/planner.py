"""Which trial runs next, so that the budget is kept and goes where it promises most."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from taxotune.search_spaces.ranges import Params
from taxotune.trainables.jobs import Job
from taxotune.tuning.budget import bandit
from taxotune.tuning.budget.batching import are_many, batch_seconds, companions
from taxotune.tuning.budget.family_state import FamilyState
from taxotune.tuning.budget.fitter import BudgetFitter
from taxotune.tuning.budget.schedule import Schedule, Slots

_TUNES_OWN_SECONDS = 0.2
_CONFIGS_CONSIDERED = 6
_REST_SECONDS = 10.0


@dataclass
class Planner:
    table: Schedule
    trials: int | None
    note: Callable[[str], None]
    next_number: int = 0
    ends_early: bool = False
    """Whether families that have settled stop, and the sweep with the last of them."""

    def __post_init__(self) -> None:
        self.states = self.table.states

    def next_job(self, slots: Slots) -> Job | None:
        table = self.table
        states = [state for state in self.states.values() if table.has_room(state.on_gpu, slots)]
        # A reference has one config, so its last fit need not wait for the end.
        job = table.next_final([state for state in states if state.entry.is_reference], slots)
        job = job or self._next_trial(states, slots) or table.next_final(states, slots)
        job = job or table.ensemble_job()
        return job and table.start(job, slots)

    def ending(self) -> str:
        """Why no further trial is run, for the user."""
        going = [
            state
            for state in self.states.values()
            if not (state.retired or state.entry.is_reference)
        ]
        left = self.table.left
        if self._trials_left() <= 0:
            return f"The search ended at its limit of trials, {self.trials}."
        if not going:
            return "The search ended since no family has a config left that it could try."
        if left > 0.1 * self.table.deadline and any(map(self._has_converged, going)):
            dear = [state.name for state in going if not self._has_converged(state)]
            others = f", and no further trial of {', '.join(dear)} fits" if dear else ""
            return (
                f"The search ended with {left:.0f} s to spare, since more trials had stopped "
                f"improving on the best scores{others}. --use-whole-budget goes on."
            )
        return "The search ended since no further trial fits in the budget."

    def _trials_left(self) -> float:
        if self.trials is None:
            return math.inf
        searched = [state for state in self.states.values() if not state.entry.is_reference]
        jobs = [job for state in searched for job in self.table.jobs(state) if job.kind == "trial"]
        running = sum(1 + len(job.companions) for job in jobs)
        return self.trials - running - sum(state.trials_counted for state in searched)

    def _next_trial(self, states: list[FamilyState], slots: Slots) -> Job | None:
        # A family that waits for a GPU, or has only failed, must not lose its trial to the others.
        owed = [name for name, state in self.states.items() if self._is_owed_a_trial(state)]
        left = self._trials_left()
        ready = [
            a for a in states if a.entry.is_reference or left > (a.name not in owed) * len(owed)
        ]
        fittings = [
            BudgetFitter(self.table, state, self.table.held_back(state, slots)) for state in ready
        ]
        for fitting in sorted(filter(self._is_ready, fittings), key=self._turn):
            if params := self._affordable_config(fitting, slots):
                return self._batched(self._start(fitting, params, slots), slots)
        freed = any(self.states[name].retired for name in owed)
        return self._next_trial(states, slots) if freed else None

    def _is_owed_a_trial(self, state: FamilyState) -> bool:
        served = state.trials_counted or state.retired or self.table.jobs(state)
        return not (state.entry.is_reference or served)

    def _is_unstarted(self, state: FamilyState) -> bool:
        return not state.trials and not self.table.jobs(state)

    def _has_converged(self, state: FamilyState) -> bool:
        if (
            not (self.ends_early and state.best)
            or state.to_rerun
            or not (params := state.next_config())
        ):
            return False
        return bandit.expected_improvement(state, params, self.states) < bandit.WORTH_A_TRIAL

    def _is_ready(self, fitting: BudgetFitter) -> bool:
        state = fitting.state
        if state.keeps_failing and not state.retired:
            state.retired = True
            self.note(
                f"Gave up on {state.name}, whose trials keep failing: {state.trials[-1].error}"
            )
        if self._is_unstarted(state):
            self._retire_if_hopeless(fitting)
        finishing = any(job.kind == "final" for job in self.table.jobs(state))
        if finishing or self.table.clock() < state.rests_until:
            return False
        # A config that is too dear would keep its family at the back of the queue for good.
        for _ in range(_CONFIGS_CONSIDERED if state.best else 0):
            if (proposed := state.next_config()) is None or fitting.fitted(proposed):
                break
            state.drop_config()
        return state.next_config() is not None and not self._has_converged(state)

    def _retire_if_hopeless(self, fitting: BudgetFitter) -> None:
        state = fitting.state
        scout, params = bandit.scout_of(state, self.states), state.next_config()
        if not (scout and scout.best and params) or state.to_rerun or state.on_gpu:
            return
        hopeless = bandit.expected_improvement(state, params, self.states) < bandit.WORTH_A_TRIAL
        if hopeless and not fitting.is_cheap(params):
            state.retired, gap = True, bandit.leading_score(self.states) - scout.best.score
            self.note(
                f"Skipped {state.name}: {scout.name} trails by {100 * gap:.0f} points, and a full "
                f"trial needs about {state.seconds(params):.0f} s. To try it anyway, name it in "
                "--families."
            )

    def _affordable_config(self, fitting: BudgetFitter, slots: Slots) -> Params | None:
        state, table, cheapest = fitting.state, self.table, math.inf
        for _ in range(_CONFIGS_CONSIDERED):
            if (proposed := state.next_config()) is None:
                return None
            if (params := fitting.fitted(proposed)) is not None:
                # Two trials at once would both do work that the second could have for free.
                under_way = state.uncached(params).keys() & table.setups_under_way()
                if under_way and not are_many(slots[False]):
                    return None
                if table.leaves_time_for_finals(state, params, state.seconds(params), slots):
                    return params
            cheapest = min(cheapest, state.seconds(state.made_cheaper(proposed, 0)))
            state.drop_config()
        state.rests_until = table.clock() + _REST_SECONDS
        if not state.best and not table.jobs(state):
            state.retired = True
            self.note(fitting.note_on_skipping(cheapest))
        return None

    def _turn(self, fitting: BudgetFitter) -> tuple[int, float]:
        """The reference, cut trials and inherited configs; then the most promise for the time."""
        state = fitting.state
        params, jobs = state.next_config(), self.table.jobs(state)
        assert params is not None
        if state.entry.is_reference or state.to_rerun:
            return 0, not state.entry.is_reference
        if params in state.entry.inherited:
            return 1, -state.work(params)
        expected_improvement = bandit.expected_improvement(state, params, self.states)
        if self.table.deadline == math.inf:
            # Without a budget trials are counted, not timed, so a serial run repeats exactly.
            return (
                (3, len(state.trials + jobs) / expected_improvement)
                if state.trials + jobs
                else (2, state.work(params))
            )
        scout = bandit.scout_of(state, self.states)
        if self._is_unstarted(state) and scout and not scout.best:
            return 4, state.work(params)
        seconds = state.seconds(fitting.fitted(params) or params)
        if self._is_unstarted(state) and not scout:
            return 2, seconds
        if params not in state.starts or not state.best:
            seconds += state.seconds_spent + _TUNES_OWN_SECONDS * len(state.trials)
            seconds += sum(job.estimate for job in jobs)
        return 3, seconds / expected_improvement

    def _start(self, fitting: BudgetFitter, params: Params, slots: Slots) -> Job:
        state = fitting.state
        if note := fitting.note_on_cuts(state.next_config() or params, params):
            self.note(note)
        number, seconds = self.next_number, state.seconds(params)
        job = state.job(
            *("trial", state.to_rerun[0].trial if state.to_rerun else number, params),
            estimate=seconds,
            reserve_seconds=fitting.reserve_seconds(seconds),
            to_beat=state.best.score if state.best else -1.0,
            first=self._is_unstarted(state),
            uncached=frozenset(state.uncached(params)),
            pooled=are_many(slots[False]),
        )
        state.study.take(params)
        return job

    def _batched(self, job: Job, slots: Slots) -> Job:
        state, workers = self.states[job.family], slots[job.on_gpu]
        seconds = batch_seconds(slots[False], self.table.left)
        if seconds and self.table.leaves_time_for_finals(
            state, job.params, seconds + job.estimate, slots
        ):
            others = companions(state, job.params, seconds, self._trials_left() / workers - 1)
            job = replace(job, companions=others, estimate=seconds) if others else job
        self.next_number += 0 if state.to_rerun else 1 + len(job.companions)
        state.drop_config()
        return job
