"""Which job runs next, so that the budget is kept and goes where most is expected of it."""

import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from taxotune.search_spaces.ranges import Params
from taxotune.trainables.jobs import Job, TrialJob
from taxotune.tuning.budget import bandit
from taxotune.tuning.budget.family_state import FamilyState
from taxotune.tuning.budget.fitter import BudgetFitter
from taxotune.tuning.budget.schedule import Schedule, Slots

_TUNES_OWN_SECONDS = 0.2
_CONFIGS_CONSIDERED = 6
_REST_SECONDS = 10.0
# Fewer do not share out the work of embedding texts: one does it, and the others run other trials.
_MANY_WORKERS = 8


@dataclass
class Planner:
    schedule: Schedule
    trials: int | None
    note: Callable[[str], None]
    next_number: int = 0
    ends_early: bool = False
    """Whether families that have converged stop, and the sweep with the last of them."""
    trials_per_family: int | None = None
    """If given, the families take turns, and none gets more than its share of `trials`."""

    def next_job(self, slots: Slots) -> Job | None:
        schedule = self.schedule
        states = [one for one in schedule.states.values() if schedule.has_room(one.on_gpu, slots)]
        may_try = [
            one
            for one in schedule.states.values()
            if schedule.has_room(one.trial_needs_a_card(), slots)
        ]
        # The baseline has one config, so it need not wait for the end to be finalized.
        baseline = [state for state in states if state.searched.is_baseline]
        job = (
            schedule.next_finalize_job(baseline, slots)
            or self._next_trial(may_try, slots)
            or schedule.next_finalize_job(states, slots)
            or schedule.ensemble_job()
        )
        return job and schedule.start(job, slots)

    def ending(self) -> str:
        """Why no further trial is run, for the user."""
        going = [state for state in self._searched if not state.retired]
        left = self.schedule.left
        if self._trials_left() <= 0:
            return f"The search ended at its limit of trials, {self.trials}."
        if going and min(map(self._trials_begun, going)) >= self._most_trials_of_a_family:
            return f"The search ended at its limit of trials a family, {self.trials_per_family}."
        if not going:
            return "The search ended since no family has a config left that it could try."
        if left > 0.1 * self.schedule.deadline and any(map(self._has_converged, going)):
            held_up = [state.name for state in going if not self._has_converged(state)]
            others = f", and no further trial of {', '.join(held_up)} fits" if held_up else ""
            return (
                f"The search ended with {left:.0f} s to spare, since more trials had stopped "
                f"improving on the best scores{others}. --use-whole-budget goes on."
            )
        if going[0].experiment.settings.max_predict_time:
            return "The search ended since no further trial fits the budget and --max-predict-time."
        return "The search ended since no further trial fits in the budget."

    @property
    def _searched(self) -> list[FamilyState]:
        return [state for state in self.schedule.states.values() if not state.searched.is_baseline]

    def _trials_left(self) -> float:
        if self.trials is None:
            return math.inf
        return self.trials - sum(map(self._trials_begun, self._searched))

    def _trials_begun(self, state: FamilyState) -> int:
        return state.trials_counted + sum(
            isinstance(j, TrialJob) for j in self.schedule.jobs(state)
        )

    @property
    def _most_trials_of_a_family(self) -> float:
        """A resume that adds trials or time raises it."""
        if not (self.trials_per_family and self.trials):
            return math.inf
        return max(self.trials_per_family, math.ceil(self.trials / len(self._searched)))

    def _next_trial(self, states: list[FamilyState], slots: Slots) -> Job | None:
        # A family that waits for a GPU, or has only failed, must not lose its trial to the others.
        owed = {state.name: state for state in self._searched if self._is_owed_a_trial(state)}
        trials_left = self._trials_left()

        def may_take_a_trial(state: FamilyState) -> bool:
            if state.searched.is_baseline:
                return True
            if self._trials_begun(state) >= self._most_trials_of_a_family:
                return False
            return trials_left > (0 if state.name in owed else len(owed))

        fitters = [
            BudgetFitter(self.schedule, state, self.schedule.reserved_for_the_leader(state, slots))
            for state in states
            if may_take_a_trial(state)
        ]
        for fitter in sorted(filter(self._is_ready, fitters), key=self._turn):
            if params := self._affordable_config(fitter, slots):
                return self._start(fitter, params, slots)
        freed = any(state.retired for state in owed.values())
        return self._next_trial(states, slots) if freed else None

    def _is_owed_a_trial(self, state: FamilyState) -> bool:
        return not (state.trials_counted or state.retired or self.schedule.jobs(state))

    def _is_unstarted(self, state: FamilyState) -> bool:
        return not state.trials and not self.schedule.jobs(state)

    def _expected_improvement(self, state: FamilyState, params: Params) -> float:
        return bandit.expected_improvement(state, params, self.schedule.leader or state)

    def _has_converged(self, state: FamilyState) -> bool:
        if not (self.ends_early and state.best) or state.to_rerun:
            return False
        params = state.next_config()
        return (
            params is not None and self._expected_improvement(state, params) < bandit.WORTH_A_TRIAL
        )

    def _is_ready(self, fitter: BudgetFitter) -> bool:
        state = fitter.state
        if state.keeps_failing and not state.retired:
            state.retired = True
            self.note(
                f"Gave up on {state.name}, whose trials keep failing: {state.trials[-1].error}"
            )
        if self.schedule.is_finalizing(state) or self.schedule.clock() < state.rests_until:
            return False
        # A config that is too expensive would keep its family at the back of the queue for good.
        for _ in range(_CONFIGS_CONSIDERED if state.best else 0):
            proposed = state.next_config()
            if proposed is None or fitter.fitted(proposed):
                break
            state.drop_config()
        return state.next_config() is not None and not self._has_converged(state)

    def _affordable_config(self, fitter: BudgetFitter, slots: Slots) -> Params | None:
        state = fitter.state
        schedule = self.schedule
        cheapest = math.inf
        for _ in range(_CONFIGS_CONSIDERED):
            proposed = state.next_config()
            if proposed is None:
                return None
            for params in fitter.ways_to_run(proposed):
                # Two trials at once would both do work that the second could have for free.
                under_way = state.costs.uncached(params).keys() & schedule.setups_under_way()
                if under_way and slots.on_cpus < _MANY_WORKERS:
                    return None
                if schedule.leaves_the_reservation(state, params, slots):
                    return params
            cheapest = min(cheapest, state.costs.trial_seconds(fitter.made_cheaper(proposed, 0)))
            state.drop_config()
        state.rests_until = schedule.clock() + _REST_SECONDS
        if schedule.awaits_first_score(state):
            state.retired = True
            self.note(fitter.note_on_skipping(cheapest))
        return None

    def _turn(self, fitter: BudgetFitter) -> tuple[int, float]:
        """The baseline, cut trials, inherited configs and first trials; then by the bandit."""
        state = fitter.state
        params = state.next_config()
        assert params is not None
        if state.searched.is_baseline:
            return 0, 0
        if state.to_rerun:
            return 0, 1
        if params in state.searched.inherited:
            return 1, -state.costs.work(params)
        settings = state.experiment.settings
        if self.trials_per_family or settings.sampler == "grid":
            return 2, self._trials_begun(state)
        if settings.sampler == "random":
            return 2, random.Random(f"{settings.seed} {self.next_number} {state.name}").random()
        jobs = self.schedule.jobs(state)
        improvement = self._expected_improvement(state, params)
        if self.schedule.deadline == math.inf:
            # Without a budget trials are counted, not timed, so a serial run repeats exactly.
            if self._is_unstarted(state):
                return 2, state.costs.work(params)
            return 3, (len(state.trials) + len(jobs)) / improvement
        seconds = state.costs.trial_seconds(fitter.fitted(params) or params)
        # A slow family's first trial waits its turn, or it would crowd out cheaper starts.
        if self._is_unstarted(state) and (state.searched.asked_for or not state.family.slow):
            return 2, seconds
        if params not in state.starts or not state.best:
            seconds += state.seconds_spent + _TUNES_OWN_SECONDS * len(state.trials)
            seconds += sum(job.estimate for job in jobs)
        return 3, seconds / improvement

    def _start(self, fitter: BudgetFitter, params: Params, slots: Slots) -> Job:
        state = fitter.state
        if note := fitter.note_on_cuts(state.next_config() or params, params):
            self.note(note)
        if state.to_rerun:
            number = state.to_rerun[0].trial
        else:
            number = self.next_number
            self.next_number += 1
        state.study.take(params)
        state.drop_config()
        seconds = state.costs.trial_seconds(params)
        return TrialJob(
            family=state.name,
            trial=number,
            params=params,
            on_gpu=state.trial_needs_a_card(params),
            estimate=seconds,
            reserve_seconds=fitter.reserve_seconds(seconds),
            to_beat=state.best,
            first=self._is_unstarted(state),
            uncached=frozenset(state.costs.uncached(params)),
            pooled=slots.on_cpus >= _MANY_WORKERS,
        )
