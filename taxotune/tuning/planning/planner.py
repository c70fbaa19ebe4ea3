"""What runs next, so that the budget is kept and goes where it promises most. No Ray here."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from taxotune.search_spaces.ranges import Params
from taxotune.store.records import BASELINE, Trial, best_trials
from taxotune.tuning.jobs import Job
from taxotune.tuning.planning.arm import Arm
from taxotune.tuning.planning.finals import final_job, makespan

# Shares of the budget.
_SLOW_TRIAL = 0.45
_ENCODING_TRIAL = 0.25
_OTHER_TRIAL = 0.1

_SAFETY = 1.15
_FIRST_TRIAL_OVERRUN = 2.0
_TUNES_OWN_SECONDS = 0.2
_CONFIGS_CONSIDERED = 6
_REST_SECONDS = 10.0
# Fine-tuning beats the frozen encoder by this much on TREC, where it gains the most. Cut down to a
# fifth of its time, it keeps about two thirds of that.
_GAIN_OVER_A_SCOUT = 0.1
_GAIN_BY_TIME_EXPONENT = 0.25


@dataclass
class Planner:
    arms: dict[str, Arm]
    clock: Callable[[], float]
    deadline: float
    """On `clock`; infinite without a budget."""
    trials: int | None
    validation_rows: int
    test_rows: int
    asked_for: frozenset[str]
    """Families that the user named. They get a trial if one fits at all."""
    note: Callable[[str], None]
    running: dict[tuple[str, int], tuple[Job, float]] = field(default_factory=dict)
    """By kind and number, with the time at which each should end."""

    def __post_init__(self) -> None:
        known = [trial for arm in self.arms.values() for trial in arm.trials + arm.to_rerun]
        self._last_number = max((trial.trial for trial in known), default=0)

    def next_job(self, slots: dict[bool, int]) -> Job | None:
        """`slots` says how many jobs may run at once on GPUs (True) and on CPUs (False)."""
        free = {gpu for gpu, count in slots.items() if len(self._ends(gpu)) < count}
        arms = [arm for arm in self.arms.values() if arm.on_gpu in free]
        # The baseline has one config, so its last fit need not wait for the end.
        job = self._next_final([arm for arm in arms if arm.name == BASELINE], slots)
        job = job or self._next_trial(arms, slots) or self._next_final(arms, slots)
        if job and self._is_the_last(job):
            job = replace(job, slots=slots[False])
        if job:
            self.running[job.kind, job.trial] = (job, self.clock() + job.estimate)
        return job

    def ended(self, job: Job) -> None:
        del self.running[job.kind, job.trial]
        if job.kind == "final":
            # Time that was held back for it may now be free.
            for arm in self.arms.values():
                arm.rests_until = 0

    def _is_the_last(self, job: Job) -> bool:
        """With a budget, other trials may yet use the time that it takes."""
        others = any(arm.needs_final for name, arm in self.arms.items() if name != job.family)
        alone = not (others or self.running or job.on_gpu or job.family == BASELINE)
        return alone and job.kind == "final" and self.deadline == math.inf

    @property
    def _left(self) -> float:
        return self.deadline - self.clock()

    @property
    def _leader(self) -> float:
        return next((arm.best.score for arm in self._ranked() if arm.best), 0.0)

    def _jobs(self, arm: Arm) -> list[Job]:
        return [job for job, _ in self.running.values() if job.family == arm.name]

    def _ends(self, on_gpu: bool) -> list[float]:
        now = self.clock()
        return [max(1, end - now) for job, end in self.running.values() if job.on_gpu == on_gpu]

    def _ranked(self) -> list[Arm]:
        names = best_trials([arm.best for arm in self.arms.values() if arm.best])
        return [self.arms[name] for name in sorted(names, key=BASELINE.__eq__)]

    def _next_trial(self, arms: list[Arm], slots: dict[bool, int]) -> Job | None:
        counted = sum(arm.trials_counted for arm in self.arms.values())
        counted += sum(j.kind == "trial" and j.family != BASELINE for j, _ in self.running.values())
        left = math.inf if self.trials is None else self.trials - counted
        # A family that waits for a GPU, or has only failed, must not lose its trial to the others.
        owed = [name for name, arm in self.arms.items() if self._is_owed_a_trial(arm)]
        ready = [a for a in arms if a.name == BASELINE or left > (a.name not in owed) * len(owed)]
        for arm in sorted(filter(self._is_ready, ready), key=self._turn):
            if params := self._affordable_config(arm, slots):
                return self._refit_at_risk(arm, params, slots) or self._start(arm, params)
        freed = any(self.arms[name].retired for name in owed)
        return self._next_trial(arms, slots) if freed else None

    def _is_owed_a_trial(self, arm: Arm) -> bool:
        return not (arm.name == BASELINE or arm.trials_counted or arm.retired or self._jobs(arm))

    def _is_unstarted(self, arm: Arm) -> bool:
        return not arm.trials and not self._jobs(arm)

    def _is_ready(self, arm: Arm) -> bool:
        if arm.keeps_failing and not arm.retired:
            arm.retired = True
            self.note(f"Gave up on {arm.name}, whose trials keep failing: {arm.trials[-1].error}")
        if self._is_unstarted(arm):
            self._retire_if_hopeless(arm)
        if self.clock() < arm.rests_until or any(job.kind == "final" for job in self._jobs(arm)):
            return False
        # A config that is too dear would keep its family at the back of the queue for good.
        for _ in range(_CONFIGS_CONSIDERED if arm.best else 0):
            if (proposed := arm.next_config()) is None or self._fitted(arm, proposed):
                break
            arm.drop_config()
        return arm.next_config() is not None

    def _retire_if_hopeless(self, arm: Arm) -> None:
        """Far behind, a dear trial would not catch up, and one that is cut down even less."""
        scout, params = self._scout_of(arm), arm.next_config()
        if not (scout and scout.best and params) or arm.to_rerun or arm.on_gpu:
            return
        gap, seconds = self._leader - scout.best.score, arm.seconds(params)
        affordable = min(1, _SLOW_TRIAL * self.deadline / seconds)
        gain = _GAIN_OVER_A_SCOUT * affordable**_GAIN_BY_TIME_EXPONENT
        if gap > gain and seconds > _OTHER_TRIAL * self.deadline:
            arm.retired = True
            self.note(
                f"Skipped {arm.name}: {scout.name} trails by {100 * gap:.0f} points, and a full "
                f"trial needs about {seconds:.0f} s. To try it anyway, name it in --families."
            )

    def _affordable_config(self, arm: Arm, slots: dict[bool, int]) -> Params | None:
        cheapest, jobs = math.inf, self._jobs(arm)
        for _ in range(_CONFIGS_CONSIDERED):
            if (proposed := arm.next_config()) is None:
                return None
            if (params := self._fitted(arm, proposed)) is not None:
                # Two trials at once would both do work that the second could have for free.
                setup = arm.unpaid_setup(params)
                if setup and setup in self._setups_under_way():
                    return None
                if self._leaves_time_for_finals(arm, params, slots):
                    return params
            cheapest = min(cheapest, arm.seconds(arm.economised(proposed, 0)))
            arm.drop_config()
        arm.rests_until = self.clock() + _REST_SECONDS
        if not arm.best and not jobs:
            arm.retired = True
            remedy = "" if arm.name in self.asked_for else ", or name it in --families"
            self.note(
                f"Skipped {arm.name}: its cheapest trial needs about {cheapest:.0f} s, more than "
                f"the budget can spare. Raise --budget{remedy}."
            )
        return None

    def _setups_under_way(self) -> set[str | None]:
        trials = [job for job, _ in self.running.values() if job.kind == "trial"]
        return {self.arms[job.family].unpaid_setup(job.params) for job in trials}

    def _fitted(self, arm: Arm, proposed: Params) -> Params | None:
        """The config, made cheap enough for the budget; `None` if it cannot be."""
        left, family = self._left / _SAFETY, arm.family
        # The baseline is the model of last resort, so it always starts.
        if arm.to_rerun or arm.name == BASELINE:
            return proposed if arm.name == BASELINE or arm.seconds(proposed) <= left else None
        share = (
            _SLOW_TRIAL if family.slow else _ENCODING_TRIAL if family.pretrained else _OTHER_TRIAL
        )
        # The fewer the families, the more each may take.
        rivals = sum(not other.retired and other.name != BASELINE for other in self.arms.values())
        share = max(share, min(_SLOW_TRIAL, 0.9 / max(1, rivals)))
        allowance, first = share * self.deadline, not arm.best and not self._jobs(arm)
        # Only a first trial shrinks to the time left: a stunted later one could not win.
        params = arm.economised(proposed, min(left, allowance) if first else allowance)
        insist = first and arm.name in self.asked_for
        fits = arm.seconds(params) <= (left if insist else min(left, allowance))
        return params if fits and arm.study.is_new(params) else None

    def _turn(self, arm: Arm) -> tuple[int, float]:
        """Cut trials, then first ones, cheapest first; then by time spent for promise."""
        params, jobs = arm.next_config(), self._jobs(arm)
        assert params is not None
        if arm.name == BASELINE or arm.to_rerun:
            return 0, 0.0
        if self._is_unstarted(arm):
            scout = self._scout_of(arm)
            return 3 if scout and not scout.best else 1, arm.work(params)
        leader = self._leader
        noise = max(0.01, math.sqrt(leader * (1 - leader) / self.validation_rows))
        if self.deadline == math.inf:
            # Without a budget trials are counted, not timed, so a serial run repeats exactly.
            spent = len(arm.trials) + len(jobs) + 1.0
        else:
            spent = arm.seconds_spent + _TUNES_OWN_SECONDS * len(arm.trials)
            spent += sum(job.estimate for job in jobs)
            spent += arm.seconds(self._fitted(arm, params) or params)
        return 2, spent / arm.promise(leader, noise)

    def _scout_of(self, arm: Arm) -> Arm | None:
        scout = self.arms.get(arm.family.scout or "")
        heeded = self.deadline < math.inf and arm.name not in self.asked_for
        return scout if heeded and scout and (scout.best or not scout.retired) else None

    def _leaves_time_for_finals(self, arm: Arm, params: Params, slots: dict[bool, int]) -> bool:
        if self.deadline == math.inf or (not arm.best and not self._jobs(arm)):
            return True
        finals = {j.family: j.estimate for j in self._finals_due() if j.on_gpu == arm.on_gpu}
        # This family's final job has to wait for the trial, which may become its best.
        final = self._final(arm, Trial(trial=0, family=arm.name, params=params))
        own = max(final.estimate, finals.pop(arm.name, 0))
        if arm.final and arm.final.refitted and not final.refit:
            # A slightly better config is not worth the rows that its model would lack.
            own += arm.refit_seconds(params)
        work = [arm.seconds(params) + own, *sorted(finals.values(), reverse=True)]
        return _SAFETY * makespan(self._ends(arm.on_gpu), work, slots[arm.on_gpu]) <= self._left

    def _refit_at_risk(self, arm: Arm, params: Params, slots: dict[bool, int]) -> Job | None:
        """The leader's, if a first trial, whose cost is only a guess, could leave it no time."""
        leader = next(iter(self._ranked()), None)
        if arm.best or arm.name in self.asked_for or not (leader and leader.best):
            return None
        if not leader.needs_final or self._jobs(leader) or leader.on_gpu != arm.on_gpu:
            return None
        job = self._final(leader, leader.best)
        busy = [*self._ends(arm.on_gpu), _FIRST_TRIAL_OVERRUN * arm.seconds(params)]
        late = makespan(busy, [job.estimate], slots[arm.on_gpu]) > self._left
        return job if job.refit and late else None

    def _start(self, arm: Arm, params: Params) -> Job:
        if arm.to_rerun:
            number = arm.to_rerun[0].trial
        else:
            self._last_number += arm.name != BASELINE
            number = 0 if arm.name == BASELINE else self._last_number
        first, proposed = self._is_unstarted(arm), arm.next_config() or params
        cut = [f"{name} {value}" for name, value in params.items() if value != proposed[name]]
        if cut and first and arm.name in self.asked_for:
            self.note(f"To fit the budget, {arm.name} starts with {', '.join(cut)}.")
        arm.drop_config()
        arm.study.take(params)
        to_beat = arm.best.score if arm.best else -1.0
        return arm.job(
            "trial", number, params, estimate=arm.seconds(params), to_beat=to_beat, first=first
        )

    def _next_final(self, arms: list[Arm], slots: dict[bool, int]) -> Job | None:
        """The longest, as planned; or, if not all can end in time, the best family's."""
        due = [job for job in self._finals_due() if not self._jobs(self.arms[job.family])]
        if not (ready := [job for job in due if any(arm.name == job.family for arm in arms)]):
            return None
        on_gpu = ready[0].on_gpu
        longest = sorted((j for j in ready if j.on_gpu == on_gpu), key=lambda job: -job.estimate)
        needed = makespan(self._ends(on_gpu), (job.estimate for job in longest), slots[on_gpu])
        return longest[0] if needed <= self._left else ready[0]

    def _finals_due(self) -> list[Job]:
        """Best family first. One that no longer fits is given up, and must hold nothing back."""
        jobs = [
            self._final(arm, arm.best)
            for arm in self._ranked()
            if arm.best and arm.needs_final and all(j.kind != "final" for j in self._jobs(arm))
        ]
        return [job for job in jobs if job.estimate <= self._left]

    def _final(self, arm: Arm, best: Trial) -> Job:
        ranking, left = [other.name for other in self._ranked()], self._left / _SAFETY
        return final_job(
            arm, best, ranking=ranking, budget=self.deadline, left=left, test_rows=self.test_rows
        )
