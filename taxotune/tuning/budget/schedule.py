"""The jobs under way and the reserved jobs to come, against the clock."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import takewhile
from typing import NamedTuple

from taxotune.search_spaces.ranges import Params
from taxotune.trainables.jobs import EnsembleJob, FinalizeJob, Job, TrialJob
from taxotune.tuning.budget.bandit import is_near
from taxotune.tuning.budget.family_state import FamilyState
from taxotune.tuning.budget.reservation import finalize_job, makespan, without_seeds

SAFETY = 1.15
# For reading its record and putting it in the report and the studies, once the search has ended.
_CLOSING_SECONDS_A_TRIAL = 0.001


class Slots(NamedTuple):
    """How many jobs may run at once."""

    on_cpus: int
    on_gpus: int = 0

    def of_kind(self, on_gpu: bool) -> int:
        return self.on_gpus if on_gpu else self.on_cpus


@dataclass
class Schedule:
    states: dict[str, FamilyState]
    clock: Callable[[], float]
    deadline: float
    """On `clock`, for trials and finalizing; infinite without a budget."""
    ensemble_seconds: float | None = None
    """What the job that chooses and ships the ensemble has after `deadline`, if there is one."""
    closed: bool = False
    """Set once the ensemble's job has started, which must be the last."""
    _running: dict[str, tuple[Job, float]] = field(default_factory=dict)
    """By name, with the time at which each should end."""

    @property
    def left(self) -> float:
        trials = sum(len(state.trials) for state in self.states.values())
        return self.deadline - self.clock() - _CLOSING_SECONDS_A_TRIAL * trials

    @property
    def running(self) -> list[Job]:
        return [job for job, _ in self._running.values()]

    def ranked(self) -> list[FamilyState]:
        """The families that have a model, the one that would ship now first."""
        scored = [state for state in self.states.values() if state.best]
        if not scored:
            return []
        trials = scored[0].experiment.ranked(state.best for state in scored if state.best)
        return [self.states[trial.family] for trial in trials]

    @property
    def leader(self) -> FamilyState | None:
        return next(iter(self.ranked()), None)

    def jobs(self, state: FamilyState) -> list[Job]:
        return [job for job in self.running if job.family == state.name]

    def is_finalizing(self, state: FamilyState) -> bool:
        return any(isinstance(job, FinalizeJob) for job in self.jobs(state))

    def awaits_first_score(self, state: FamilyState) -> bool:
        return not (state.best or self.jobs(state))

    def has_room(self, on_gpu: bool, slots: Slots) -> bool:
        return not self.closed and len(self._ends(on_gpu)) < slots.of_kind(on_gpu)

    def setups_under_way(self) -> set[str]:
        trials = [job for job in self.running if isinstance(job, TrialJob)]
        cached = next(iter(self.states.values())).context.cached
        return {key for job in trials for key in job.uncached} - cached

    def start(self, job: Job, slots: Slots) -> Job:
        # With a budget, other trials may yet use the time that the last job takes.
        if isinstance(job, FinalizeJob) and self.deadline == math.inf and self._is_the_last(job):
            job = replace(job, slots=slots.on_cpus)
        self.closed = isinstance(job, EnsembleJob)
        self._running[job.name] = job, self.clock() + job.estimate
        return job

    def ended(self, job: Job) -> None:
        del self._running[job.name]
        if isinstance(job, FinalizeJob):
            state = self.states[job.family]
            if "test" in job.steps:
                state.context.cached |= state.costs.test_vectors(job.params)
            # Time that was reserved for it may now be free.
            for other in self.states.values():
                other.rests_until = 0

    def leaves_the_reservation(self, state: FamilyState, params: Params, slots: Slots) -> bool:
        """Whether a trial may start. A first one gives way to the leader alone."""
        if self.deadline == math.inf or self.awaits_first_score(state):
            return True
        reserved = {job.family: job.estimate for job in self._due() if job.on_gpu == state.on_gpu}
        # This family's own job has to wait for the trial, which may become its best. A slightly
        # better config is not worth the rows, or the test score, that its model would lack.
        own = max(
            self._finalize_job(state, 0, params, math.inf).estimate, reserved.pop(state.name, 0)
        )
        work = [state.costs.trial_seconds(params) + own, *sorted(reserved.values(), reverse=True)]
        needed = makespan(self._ends(state.on_gpu), work, slots.of_kind(state.on_gpu))
        return SAFETY * needed <= self.left

    def reserved_for_the_leader(self, state: FamilyState, slots: Slots) -> float:
        """The seconds that a trial must leave, unless another worker has the time."""
        leader = self.leader
        if not (leader and leader.best and leader.needs_finalizing) or self.deadline == math.inf:
            return 0.0
        if leader.on_gpu != state.on_gpu or self.is_finalizing(leader):
            return 0.0
        needed = SAFETY * self._finalize_job(leader, leader.best.trial, leader.best.params).estimate
        others = slots.of_kind(state.on_gpu) - 1
        elsewhere = others and makespan(self._ends(state.on_gpu), [needed], others) <= self.left
        return 0.0 if elsewhere and leader is not state else needed

    def next_finalize_job(self, states: list[FamilyState], slots: Slots) -> Job | None:
        """The longest, as planned; or, if not all can end in time, the best family's.

        That one then goes without its spare seeds, which would cost the next its refit.
        """
        idle = {state.name for state in states if state.needs_finalizing and not self.jobs(state)}
        ready = [job for job in self._due() if job.family in idle] if idle else []
        if not ready:
            return None
        on_gpu = ready[0].on_gpu
        longest = sorted((j for j in ready if j.on_gpu == on_gpu), key=lambda job: -job.estimate)
        work = [job.estimate for job in longest]
        needed = makespan(self._ends(on_gpu), work, slots.of_kind(on_gpu))
        if SAFETY * needed <= self.left:
            return longest[0]
        first = ready[0]
        are_asked_for = self.states[first.family].experiment.settings.seeds
        return first if are_asked_for or len(ready) == 1 else without_seeds(first)

    def ensemble_job(self) -> Job | None:
        if self.running or self.closed or self.ensemble_seconds is None or not self.leader:
            return None
        return EnsembleJob(estimate=self.ensemble_seconds)

    def _is_the_last(self, job: FinalizeJob) -> bool:
        state = self.states[job.family]
        others = any(other.needs_finalizing for other in self.states.values() if other is not state)
        return not (others or self.running or job.on_gpu or state.searched.is_baseline)

    def _ends(self, on_gpu: bool) -> list[float]:
        now = self.clock()
        # One that is overdue may well take as long again.
        return [
            max(1, abs(end - now)) for job, end in self._running.values() if job.on_gpu == on_gpu
        ]

    def _due(self) -> list[FinalizeJob]:
        """Best family first. One that no longer fits is given up, and must hold nothing back."""
        jobs = [
            self._finalize_job(state, state.best.trial, state.best.params)
            for state in self.ranked()
            if state.best and state.needs_finalizing and not self.is_finalizing(state)
        ]
        return [job for job in jobs if job.steps]

    def _finalize_job(
        self, state: FamilyState, trial: int, params: Params, left: float | None = None
    ) -> FinalizeJob:
        ahead = list(takewhile(lambda other: other is not state, self.ranked()))
        if left is None:
            # The margin was kept for the leader's sake, so it must not cost the leader a step.
            left = self.left / SAFETY if ahead else self.left
        is_wanted = not ahead or state.searched.asked_for
        return finalize_job(
            state,
            trial,
            params,
            ahead=ahead,
            may_be_shipped=is_wanted or (state.may_ship and is_near(state, ahead[0])),
            budget=self.deadline,
            left=left,
        )
