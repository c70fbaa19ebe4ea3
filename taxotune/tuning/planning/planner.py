"""Which trial runs next, so that the budget is kept and goes where it promises most."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from taxotune.search_spaces.ranges import Params
from taxotune.trainables.validation import ROW_SHARE
from taxotune.tuning.messages import Job
from taxotune.tuning.planning.arm import Arm
from taxotune.tuning.planning.timetable import SAFETY, Slots, Timetable

# Shares of the budget.
_DEAR_TRIAL = 0.45
_CHEAP_TRIAL = 0.1

# On fewer rows, a larger frozen encoder gains more for its time than fine-tuning does.
_ROWS_TO_TUNE_FIRST = 1500
_TUNES_OWN_SECONDS = 0.2
_CONFIGS_CONSIDERED = 6
_REST_SECONDS = 10.0
_SECONDS_FOR_A_LAST_RESORT = 4.0
# Fine-tuning beats the frozen encoder by this much on TREC, where it gains the most. Cut down to a
# fifth of its time, it keeps about two thirds of that.
_GAIN_OVER_A_SCOUT = 0.1
_GAIN_BY_TIME_EXPONENT = 0.25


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
        running = sum(job.kind == "trial" for arm in searched for job in self.table.jobs(arm))
        return self.trials - running - sum(arm.trials_counted for arm in searched)

    def _next_trial(self, arms: list[Arm], slots: Slots) -> Job | None:
        # A family that waits for a GPU, or has only failed, must not lose its trial to the others.
        owed = [name for name, arm in self.arms.items() if self._is_owed_a_trial(arm)]
        left = self._trials_left()
        ready = [a for a in arms if a.entry.is_reference or left > (a.name not in owed) * len(owed)]
        for arm in sorted(filter(self._is_ready, ready), key=self._turn):
            if params := self._affordable_config(arm, slots):
                return self.table.refit_at_risk(arm, params, slots) or self._start(arm, params)
        freed = any(self.arms[name].retired for name in owed)
        return self._next_trial(arms, slots) if freed else None

    def _is_owed_a_trial(self, arm: Arm) -> bool:
        served = arm.trials_counted or arm.retired or self.table.jobs(arm)
        return not (arm.entry.is_reference or served)

    def _is_unstarted(self, arm: Arm) -> bool:
        return not arm.trials and not self.table.jobs(arm)

    def _has_settled(self, arm: Arm) -> bool:
        return self.ends_early and arm.has_settled(self.table.leading_score)

    def _is_ready(self, arm: Arm) -> bool:
        if arm.keeps_failing and not arm.retired:
            arm.retired = True
            self.note(f"Gave up on {arm.name}, whose trials keep failing: {arm.trials[-1].error}")
        if self._is_unstarted(arm):
            self._retire_if_hopeless(arm)
        finishing = any(job.kind == "final" for job in self.table.jobs(arm))
        if finishing or self.table.clock() < arm.rests_until or self._has_settled(arm):
            return False
        # A config that is too dear would keep its family at the back of the queue for good.
        for _ in range(_CONFIGS_CONSIDERED if arm.best else 0):
            if (proposed := arm.next_config()) is None or self._fitted(arm, proposed):
                break
            arm.drop_config()
        return arm.next_config() is not None

    def _retire_if_hopeless(self, arm: Arm) -> None:
        """Far behind, a dear trial would not catch up, and one that is cut down even less."""
        scout, params, budget = self._scout_of(arm), arm.next_config(), self.table.deadline
        if not (scout and scout.best and params) or arm.to_rerun or arm.on_gpu:
            return
        gap, seconds = self.table.leading_score - scout.best.score, arm.seconds(params)
        gain = _GAIN_OVER_A_SCOUT * min(1, _DEAR_TRIAL * budget / seconds) ** _GAIN_BY_TIME_EXPONENT
        if gap > gain and seconds > _CHEAP_TRIAL * budget:
            arm.retired = True
            self.note(
                f"Skipped {arm.name}: {scout.name} trails by {100 * gap:.0f} points, and a full "
                f"trial needs about {seconds:.0f} s. To try it anyway, name it in --families."
            )

    def _affordable_config(self, arm: Arm, slots: Slots) -> Params | None:
        cheapest = math.inf
        for _ in range(_CONFIGS_CONSIDERED):
            if (proposed := arm.next_config()) is None:
                return None
            if (params := self._fitted(arm, proposed)) is not None:
                # Two trials at once would both do work that the second could have for free.
                if arm.unpaid(params).keys() & self.table.setups_under_way():
                    return None
                if self.table.leaves_time_for_finals(arm, params, slots):
                    return params
            cheapest = min(cheapest, arm.seconds(arm.economised(proposed, 0)))
            arm.drop_config()
        arm.rests_until = self.table.clock() + _REST_SECONDS
        if not arm.best and not self.table.jobs(arm):
            self._skip(arm, cheapest)
        return None

    def _skip(self, arm: Arm, cheapest: float) -> None:
        arm.retired, start = True, arm.starts[0]
        if not (arm.family.slow or self._is_worth_its_vectors(arm, start, start)):
            self.note(
                f"Skipped {arm.name}: it would have to embed the texts anew, which takes about "
                f"{arm.seconds(start):.0f} s. To try it anyway, name it in --families."
            )
            return
        # Its share may have been too small, or the other families may have used the time.
        needed = max(cheapest / self._share(arm), self.table.deadline + 2 * cheapest)
        remedy = "" if arm.entry.asked_for else ", or name it in --families"
        self.note(
            f"Skipped {arm.name}: its cheapest trial needs about {cheapest:.0f} s, more than the "
            f"budget can spare. Give --budget {math.ceil(SAFETY * needed / 60)}m or more{remedy}."
        )

    def _share(self, arm: Arm) -> float:
        """Of the budget, for one trial. The fewer the families, the more each may take."""
        rivals = sum(
            not (other.retired or other.entry.is_reference) for other in self.arms.values()
        )
        if arm.family.slow or arm.family.pretrained:
            return _DEAR_TRIAL
        return max(_CHEAP_TRIAL, min(_DEAR_TRIAL, 0.9 / max(1, rivals)))

    def _fitted(self, arm: Arm, proposed: Params) -> Params | None:
        """The config, made cheap enough for the budget; `None` if it cannot be."""
        left, budget = self.table.left / SAFETY, self.table.deadline
        if self._is_last_resort(arm):
            allowance = max(_DEAR_TRIAL * left, _SECONDS_FOR_A_LAST_RESORT)
            return arm.on_fewer_rows(arm.economised(proposed, allowance), allowance)
        if arm.to_rerun:
            return proposed if arm.seconds(proposed) <= left else None
        allowance, first = self._share(arm) * budget, not arm.best and not self.table.jobs(arm)
        # Only a first trial shrinks to the time left: a stunted later one could not win.
        seconds = arm.seconds(proposed)
        before_its_refit = left * seconds / (seconds + arm.refit_seconds(proposed))
        params = arm.economised(proposed, min(before_its_refit, allowance) if first else allowance)
        insist = first and arm.entry.asked_for
        # What shipped before is known to be good, so it runs as it is if it fits at all.
        if (
            proposed in arm.entry.inherited
            and arm.seconds(proposed) + arm.refit_seconds(proposed) <= left
        ):
            params, insist = proposed, True
        fits = arm.seconds(params) <= (left if insist else min(left, allowance))
        fits &= insist or self._is_worth_its_vectors(arm, params, proposed)
        return params if fits and arm.study.is_new(params) else None

    def _is_worth_its_vectors(self, arm: Arm, params: Params, proposed: Params) -> bool:
        """Embedding the texts anew is dear, so it is left to the starting configs that may win."""
        vectors, budget = arm.cost(params).once, self.table.deadline
        new = arm.unpaid(params).keys() - self.table.setups_under_way()
        seconds = arm.slowness * sum(vectors.get(key, 0.0) for key in new)
        # A family with a scout makes do with the vectors that the scout has paid for.
        promising = proposed in arm.starts and not self._scout_of(arm)
        return promising or seconds <= _CHEAP_TRIAL * budget

    def _is_last_resort(self, arm: Arm) -> bool:
        """While there is no model and none under way, a trial starts, if need be on few rows."""
        return not (arm.family.pretrained or self.table.running or self.table.ranked())

    def _turn(self, arm: Arm) -> tuple[int, float]:
        """Cut trials, first trials and starting configs, each cheapest first; then by promise."""
        params, jobs = arm.next_config(), self.table.jobs(arm)
        assert params is not None
        if arm.entry.is_reference or arm.to_rerun:
            return 0, not arm.entry.is_reference
        if params in arm.entry.inherited:
            return 1, -arm.work(params)
        if self._is_unstarted(arm):
            scout = self._scout_of(arm)
            few_rows = arm.ground.profile.rows < _ROWS_TO_TUNE_FIRST
            waits = scout and (not scout.best or (few_rows and scout.has_starts_left))
            return 5 if waits else 2, arm.work(params)
        timed = self.table.deadline < math.inf
        if timed and params in arm.starts and arm.best and arm.is_near(self.table.leading_score):
            return 3, arm.work(params)
        if not timed:
            # Without a budget trials are counted, not timed, so a serial run repeats exactly.
            spent = len(arm.trials) + len(jobs) + 1.0
        else:
            spent = arm.seconds_spent + _TUNES_OWN_SECONDS * len(arm.trials)
            spent += sum(job.estimate for job in jobs)
            spent += arm.seconds(self._fitted(arm, params) or params)
        return 4, spent / arm.promise(self.table.leading_score)

    def _scout_of(self, arm: Arm) -> Arm | None:
        scout = self.arms.get(arm.family.scout or "")
        heeded = self.table.deadline < math.inf and not (arm.entry.asked_for or arm.entry.inherited)
        return scout if heeded and scout and (scout.best or not scout.retired) else None

    def _start(self, arm: Arm, params: Params) -> Job:
        number = arm.to_rerun[0].trial if arm.to_rerun else self.next_number
        self.next_number += not arm.to_rerun
        first, proposed = self._is_unstarted(arm), arm.next_config() or params
        cut = [f"{name} {value}" for name, value in params.items() if value != proposed.get(name)]
        if ROW_SHARE in params:
            enough = math.ceil(SAFETY * arm.seconds(proposed) / _DEAR_TRIAL / 60)
            self.note(
                f"To fit the budget, {arm.name} starts on {params[ROW_SHARE]:.0%} of the rows. "
                f"For all of them, give --budget {enough}m or more."
            )
        elif cut and first and arm.entry.asked_for:
            self.note(f"To fit the budget, {arm.name} starts with {', '.join(cut)}.")
        arm.drop_config()
        arm.study.take(params)
        to_beat, seconds = arm.best.score if arm.best else -1.0, arm.seconds(params)
        job = arm.job("trial", number, params, estimate=seconds, to_beat=to_beat, first=first)
        quick = seconds <= _SECONDS_FOR_A_LAST_RESORT or seconds > self.table.left
        must_end = quick and self._is_last_resort(arm)
        return replace(job, leaves=-math.inf if must_end else self.table.held_back(arm, seconds))
