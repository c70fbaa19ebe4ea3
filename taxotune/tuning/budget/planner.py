"""Which trial runs next, so that the budget is kept and goes where it promises most."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from taxotune.search_spaces.ranges import Params
from taxotune.trainables.jobs import Job
from taxotune.tuning.budget import bandit
from taxotune.tuning.budget.batching import are_many, batch_seconds, companions
from taxotune.tuning.budget.family_state import Arm
from taxotune.tuning.budget.fitter import Fitting
from taxotune.tuning.budget.schedule import Slots, Timetable

_TUNES_OWN_SECONDS = 0.2
_CONFIGS_CONSIDERED = 6
_REST_SECONDS = 10.0


@dataclass
class Planner:
    table: Timetable
    trials: int | None
    note: Callable[[str], None]
    next_number: int = 0
    ends_early: bool = False
    """Whether families that have settled stop, and the sweep with the last of them."""

    def __post_init__(self) -> None:
        self.arms = self.table.arms

    def next_job(self, slots: Slots) -> Job | None:
        table = self.table
        arms = [arm for arm in self.arms.values() if table.has_room(arm.on_gpu, slots)]
        # A reference has one config, so its last fit need not wait for the end.
        job = table.next_final([arm for arm in arms if arm.entry.is_reference], slots)
        job = job or self._next_trial(arms, slots) or table.next_final(arms, slots)
        job = job or table.ensemble_job()
        return job and table.start(job, slots)

    def ending(self) -> str:
        """Why no further trial is run, for the user."""
        going = [arm for arm in self.arms.values() if not (arm.retired or arm.entry.is_reference)]
        left = self.table.left
        if self._trials_left() <= 0:
            return f"The search ended at its limit of trials, {self.trials}."
        if not going:
            return "The search ended since no family has a config left that it could try."
        if left > 0.1 * self.table.deadline and any(map(self._has_settled, going)):
            dear = [arm.name for arm in going if not self._has_settled(arm)]
            others = f", and no further trial of {', '.join(dear)} fits" if dear else ""
            return (
                f"The search ended with {left:.0f} s to spare, since more trials had stopped "
                f"improving on the best scores{others}. --use-whole-budget goes on."
            )
        return "The search ended since no further trial fits in the budget."

    def _trials_left(self) -> float:
        if self.trials is None:
            return math.inf
        searched = [arm for arm in self.arms.values() if not arm.entry.is_reference]
        jobs = [job for arm in searched for job in self.table.jobs(arm) if job.kind == "trial"]
        running = sum(1 + len(job.companions) for job in jobs)
        return self.trials - running - sum(arm.trials_counted for arm in searched)

    def _next_trial(self, arms: list[Arm], slots: Slots) -> Job | None:
        # A family that waits for a GPU, or has only failed, must not lose its trial to the others.
        owed = [name for name, arm in self.arms.items() if self._is_owed_a_trial(arm)]
        left = self._trials_left()
        ready = [a for a in arms if a.entry.is_reference or left > (a.name not in owed) * len(owed)]
        fittings = [Fitting(self.table, arm, self.table.held_back(arm, slots)) for arm in ready]
        for fitting in sorted(filter(self._is_ready, fittings), key=self._turn):
            if params := self._affordable_config(fitting, slots):
                return self._batched(self._start(fitting, params, slots), slots)
        freed = any(self.arms[name].retired for name in owed)
        return self._next_trial(arms, slots) if freed else None

    def _is_owed_a_trial(self, arm: Arm) -> bool:
        served = arm.trials_counted or arm.retired or self.table.jobs(arm)
        return not (arm.entry.is_reference or served)

    def _is_unstarted(self, arm: Arm) -> bool:
        return not arm.trials and not self.table.jobs(arm)

    def _has_settled(self, arm: Arm) -> bool:
        if not (self.ends_early and arm.best) or arm.to_rerun or not (params := arm.next_config()):
            return False
        return bandit.promise(arm, params, self.arms) < bandit.WORTH_A_TRIAL

    def _is_ready(self, fitting: Fitting) -> bool:
        arm = fitting.arm
        if arm.keeps_failing and not arm.retired:
            arm.retired = True
            self.note(f"Gave up on {arm.name}, whose trials keep failing: {arm.trials[-1].error}")
        if self._is_unstarted(arm):
            self._retire_if_hopeless(fitting)
        finishing = any(job.kind == "final" for job in self.table.jobs(arm))
        if finishing or self.table.clock() < arm.rests_until:
            return False
        # A config that is too dear would keep its family at the back of the queue for good.
        for _ in range(_CONFIGS_CONSIDERED if arm.best else 0):
            if (proposed := arm.next_config()) is None or fitting.fitted(proposed):
                break
            arm.drop_config()
        return arm.next_config() is not None and not self._has_settled(arm)

    def _retire_if_hopeless(self, fitting: Fitting) -> None:
        arm = fitting.arm
        scout, params = bandit.scout_of(arm, self.arms), arm.next_config()
        if not (scout and scout.best and params) or arm.to_rerun or arm.on_gpu:
            return
        hopeless = bandit.promise(arm, params, self.arms) < bandit.WORTH_A_TRIAL
        if hopeless and not fitting.is_cheap(params):
            arm.retired, gap = True, bandit.leading_score(self.arms) - scout.best.score
            self.note(
                f"Skipped {arm.name}: {scout.name} trails by {100 * gap:.0f} points, and a full "
                f"trial needs about {arm.seconds(params):.0f} s. To try it anyway, name it in "
                "--families."
            )

    def _affordable_config(self, fitting: Fitting, slots: Slots) -> Params | None:
        arm, table, cheapest = fitting.arm, self.table, math.inf
        for _ in range(_CONFIGS_CONSIDERED):
            if (proposed := arm.next_config()) is None:
                return None
            if (params := fitting.fitted(proposed)) is not None:
                # Two trials at once would both do work that the second could have for free.
                under_way = arm.unpaid(params).keys() & table.setups_under_way()
                if under_way and not are_many(slots[False]):
                    return None
                if table.leaves_time_for_finals(arm, params, arm.seconds(params), slots):
                    return params
            cheapest = min(cheapest, arm.seconds(arm.economised(proposed, 0)))
            arm.drop_config()
        arm.rests_until = table.clock() + _REST_SECONDS
        if not arm.best and not table.jobs(arm):
            arm.retired = True
            self.note(fitting.note_on_skipping(cheapest))
        return None

    def _turn(self, fitting: Fitting) -> tuple[int, float]:
        """The reference, cut trials and inherited configs; then the most promise for the time."""
        arm = fitting.arm
        params, jobs = arm.next_config(), self.table.jobs(arm)
        assert params is not None
        if arm.entry.is_reference or arm.to_rerun:
            return 0, not arm.entry.is_reference
        if params in arm.entry.inherited:
            return 1, -arm.work(params)
        promise = bandit.promise(arm, params, self.arms)
        if self.table.deadline == math.inf:
            # Without a budget trials are counted, not timed, so a serial run repeats exactly.
            return (
                (3, len(arm.trials + jobs) / promise)
                if arm.trials + jobs
                else (2, arm.work(params))
            )
        scout = bandit.scout_of(arm, self.arms)
        if self._is_unstarted(arm) and scout and not scout.best:
            return 4, arm.work(params)
        seconds = arm.seconds(fitting.fitted(params) or params)
        if self._is_unstarted(arm) and not scout:
            return 2, seconds
        if params not in arm.starts or not arm.best:
            seconds += arm.seconds_spent + _TUNES_OWN_SECONDS * len(arm.trials)
            seconds += sum(job.estimate for job in jobs)
        return 3, seconds / promise

    def _start(self, fitting: Fitting, params: Params, slots: Slots) -> Job:
        arm = fitting.arm
        if note := fitting.note_on_cuts(arm.next_config() or params, params):
            self.note(note)
        number, seconds = self.next_number, arm.seconds(params)
        job = arm.job(
            *("trial", arm.to_rerun[0].trial if arm.to_rerun else number, params),
            estimate=seconds,
            leaves=fitting.leaves(seconds),
            to_beat=arm.best.score if arm.best else -1.0,
            first=self._is_unstarted(arm),
            unpaid=frozenset(arm.unpaid(params)),
            pooled=are_many(slots[False]),
        )
        arm.study.take(params)
        return job

    def _batched(self, job: Job, slots: Slots) -> Job:
        arm, workers = self.arms[job.family], slots[job.on_gpu]
        seconds = batch_seconds(slots[False], self.table.left)
        if seconds and self.table.leaves_time_for_finals(
            arm, job.params, seconds + job.estimate, slots
        ):
            others = companions(arm, job.params, seconds, self._trials_left() / workers - 1)
            job = replace(job, companions=others, estimate=seconds) if others else job
        self.next_number += 0 if arm.to_rerun else 1 + len(job.companions)
        arm.drop_config()
        return job
