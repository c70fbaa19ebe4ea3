"""Which finishing steps a trial gets, and when the jobs that do them would end."""

import heapq
import math
from collections.abc import Iterable
from enum import IntEnum

from taxotune.experiment.finalize import STEPS, Step
from taxotune.search_spaces.ranges import Params
from taxotune.trainables.jobs import Job
from taxotune.tuning.budget.family_state import FamilyState


class Place(IntEnum):
    """How likely a family's model is to ship. It picks one of a step's `shares`."""

    LEADER = 0
    NEAR = 1
    BEHIND = 2


def final_job(
    state: FamilyState,
    trial: int,
    params: Params,
    *,
    place: Place,
    ahead: Iterable[FamilyState],
    budget: float,
    left: float,
) -> Job:
    """As many of the steps as the time left allows. The families `ahead` score higher."""
    steps, unaffordable = dict[str, float](), dict[str, float]()
    for step in sorted(STEPS, key=lambda step: step.rank):
        cost = step.cost(state, params)
        if not cost:
            continue
        if step.needs_budget and budget == math.inf:
            unaffordable[step.name] = math.inf
            continue
        allowance = min(left, step.shares[place] * budget)
        if step.only_once and (cost > allowance or any(_affords(a, step, budget) for a in ahead)):
            continue
        if cost > allowance > 0 and step.always_tried and place == Place.LEADER and steps:
            steps[step.name], left = allowance, 0
        elif cost > allowance:
            unaffordable[step.name] = cost
        else:
            steps[step.name] = max(cost, min(allowance, step.most_seconds))
            left -= steps[step.name]
    return state.job(
        *("final", trial, params),
        estimate=sum(steps.values()),
        steps=steps,
        unaffordable=unaffordable,
        seconds_per_text=state.seconds_per_text(params),
    )


def _affords(state: FamilyState, step: Step, budget: float) -> bool:
    return (
        state.best is not None
        and 0 < step.cost(state, state.best.params) <= min(step.shares) * budget
    )


def makespan(busy: list[float], work: Iterable[float], slots: int) -> float:
    """When the last piece of `work` ends, if each goes to the slot that is free first."""
    free_at, last = sorted(busy + [0.0] * (slots - len(busy))), 0.0
    for seconds in work:
        last = max(last, end := free_at[0] + seconds)
        heapq.heapreplace(free_at, end)
    return last
