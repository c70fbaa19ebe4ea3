"""The jobs under way and the finishing jobs to come, against the clock."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import takewhile

from taxotune.experiment.finalize import STEPS
from taxotune.search_spaces.ranges import Params
from taxotune.storage.records import ENSEMBLE, Trial, best_trials
from taxotune.trainables.jobs import Job
from taxotune.tuning.budget.bandit import is_near, leading_score
from taxotune.tuning.budget.family_state import FamilyState
from taxotune.tuning.budget.reservation import Place, final_job, makespan

Slots = dict[bool, int]
"""How many jobs may run at once on GPUs (True) and on CPUs (False)."""

SAFETY = 1.15
# For reading its record and putting it in the report and the studies, once the search has ended.
_CLOSING_SECONDS_A_TRIAL = 0.001
_OFFERS_OF_A_FAMILY = 3


@dataclass
class Schedule:
    states: dict[str, FamilyState]
    clock: Callable[[], float]
    deadline: float
    """On `clock`, for trials and last fits; infinite without a budget."""
    ensemble_seconds: float | None = None
    """What the job that chooses and ships the ensemble has after `deadline`, if there is one."""
    running: dict[tuple[str, int], tuple[Job, float]] = field(default_factory=dict)
    """By kind and number, with the time at which each should end."""
    closed: bool = False
    """Set once the ensemble's job has started, which must be the last."""

    @property
    def left(self) -> float:
        trials = sum(len(state.trials) for state in self.states.values())
        return self.deadline - self.clock() - _CLOSING_SECONDS_A_TRIAL * trials

    def ranked(self) -> list[FamilyState]:
        bests = best_trials([state.best for state in self.states.values() if state.best])
        return [self.states[name] for name in bests]

    def jobs(self, state: FamilyState) -> list[Job]:
        return [job for job, _ in self.running.values() if job.family == state.name]

    def has_room(self, on_gpu: bool, slots: Slots) -> bool:
        return not self.closed and len(self._ends(on_gpu)) < slots[on_gpu]

    def setups_under_way(self) -> set[str]:
        return {key for job, _ in self.running.values() for key in job.uncached} - self._paid

    @property
    def _paid(self) -> set[str]:
        return next(iter(self.states.values())).costs.paid

    def start(self, job: Job, slots: Slots) -> Job:
        # With a budget, other trials may yet use the time that the last job takes.
        if job.kind == "final" and self.deadline == math.inf and self._is_the_last(job):
            job = replace(job, slots=slots[False])
        self.closed = job.kind == "ensemble"
        self.running[job.kind, job.trial] = (job, self.clock() + job.estimate)
        return job

    def ended(self, job: Job) -> None:
        del self.running[job.kind, job.trial]
        if job.kind == "final":
            state = self.states[job.family]
            if "test" in job.steps:
                state.costs.paid |= state.test_vectors(job.params)
            # Time that was held back for it may now be free.
            for state in self.states.values():
                state.rests_until = 0

    def leaves_time_for_finals(
        self, state: FamilyState, params: Params, seconds: float, slots: Slots
    ) -> bool:
        """A first trial gives way to the leader's last fit alone: see `held_back`."""
        if self.deadline == math.inf or (not state.best and not self.jobs(state)):
            return True
        finalize_records = {
            j.family: j.estimate for j in self._finals_due() if j.on_gpu == state.on_gpu
        }
        # This family's final job has to wait for the trial, which may become its best. A slightly
        # better config is not worth the rows, or the test score, that its model would lack.
        final = self._final(state, 0, params, left=math.inf)
        own = max(final.estimate, finalize_records.pop(state.name, 0))
        work = [seconds + own, *sorted(finalize_records.values(), reverse=True)]
        return SAFETY * makespan(self._ends(state.on_gpu), work, slots[state.on_gpu]) <= self.left

    def held_back(self, state: FamilyState, slots: Slots) -> float:
        """What a trial must leave for the leader's last fit, unless another worker has the time."""
        leader = next(iter(self.ranked()), None)
        if not (leader and leader.best and leader.needs_final) or self.deadline == math.inf:
            return 0.0
        if leader.on_gpu != state.on_gpu or any(job.kind == "final" for job in self.jobs(leader)):
            return 0.0
        needed = SAFETY * self._final(leader, leader.best.trial, leader.best.params).estimate
        others = slots[state.on_gpu] - 1
        elsewhere = others and makespan(self._ends(state.on_gpu), [needed], others) <= self.left
        return 0.0 if elsewhere and leader is not state else needed

    def next_final(self, states: list[FamilyState], slots: Slots) -> Job | None:
        """The longest, as planned; or, if not all can end in time, the best family's."""
        idle = {state.name for state in states if state.needs_final and not self.jobs(state)}
        if not idle or not (ready := [job for job in self._finals_due() if job.family in idle]):
            return None
        on_gpu = ready[0].on_gpu
        longest = sorted((j for j in ready if j.on_gpu == on_gpu), key=lambda job: -job.estimate)
        needed = makespan(self._ends(on_gpu), (job.estimate for job in longest), slots[on_gpu])
        return longest[0] if needed <= self.left else ready[0]

    def ensemble_job(self) -> Job | None:
        """Once all else has ended. It is offered the next best trials that it has time to fit."""
        if self.running or self.closed or self.ensemble_seconds is None or not self.ranked():
            return None
        seconds, offers = self.left + self.ensemble_seconds, list[Job]()
        for state in self.ranked():
            if self._place(state) != Place.BEHIND and not state.on_gpu:
                offers += self._offers(state, seconds / 4)
        job = Job(kind="ensemble", trial=-1, family=ENSEMBLE, offers=tuple(offers))
        return replace(job, estimate=self.ensemble_seconds, reserve_seconds=-self.ensemble_seconds)

    def _offers(self, state: FamilyState, seconds: float) -> list[Job]:
        """The best trials on other features or encoders first, since they make other mistakes."""
        assert state.best is not None
        others = [t for t in state.trials if t.status == "complete" and t.trial != state.best.trial]
        inputs = Counter([state.inputs(state.best.params)])
        by_novelty = []
        for trial in sorted(others, key=lambda trial: -trial.score):
            by_novelty.append(
                (inputs[state.inputs(trial.params)], -trial.score, trial.trial, trial)
            )
            inputs[state.inputs(trial.params)] += 1
        chosen = [trial for *_, trial in sorted(by_novelty)[:_OFFERS_OF_A_FAMILY]]
        return [job for trial in chosen if (job := self._offer(state, trial, seconds))]

    def _offer(self, state: FamilyState, trial: Trial, seconds: float) -> Job | None:
        job = self._final(state, trial.trial, trial.params, left=seconds)
        needed = {step.name for step in STEPS if step.for_any_member}
        steps = {name: planned for name, planned in job.steps.items() if name in needed}
        lacking = job.unaffordable.keys() & needed
        # After a resume its features or vectors are no longer in the cache.
        dear = sum(state.uncached(trial.params).values()) > seconds
        return None if lacking or dear else replace(job, steps=steps, unaffordable={})

    def _is_the_last(self, job: Job) -> bool:
        state = self.states[job.family]
        others = any(other.needs_final for other in self.states.values() if other is not state)
        return not (others or self.running or job.on_gpu or state.entry.is_reference)

    def _ends(self, on_gpu: bool) -> list[float]:
        now = self.clock()
        # One that is overdue may well take as long again.
        return [
            max(1, abs(end - now)) for job, end in self.running.values() if job.on_gpu == on_gpu
        ]

    def _finals_due(self) -> list[Job]:
        """Best family first. One that no longer fits is given up, and must hold nothing back."""
        jobs = [
            self._final(state, state.best.trial, state.best.params)
            for state in self.ranked()
            if state.best
            and state.needs_final
            and all(job.kind != "final" for job in self.jobs(state))
        ]
        return [job for job in jobs if job.steps]

    def _place(self, state: FamilyState) -> Place:
        if state.best and state.best.score == leading_score(self.states):
            return Place.LEADER
        near = state.entry.asked_for or is_near(state, self.states)
        return Place.NEAR if near else Place.BEHIND

    def _final(
        self, state: FamilyState, trial: int, params: Params, left: float | None = None
    ) -> Job:
        place, ahead = (
            self._place(state),
            list(takewhile(lambda one: one is not state, self.ranked())),
        )
        if left is None:
            # The margin was kept for the leader's sake, so it must not cost the leader a step.
            left = self.left if place == Place.LEADER else self.left / SAFETY
        return final_job(
            state, trial, params, place=place, ahead=ahead, budget=self.deadline, left=left
        )
