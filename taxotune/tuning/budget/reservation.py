"""The reservation: the time to finalize what would ship now, from the costs that were measured."""

import heapq
import math
from collections.abc import Iterable
from dataclasses import replace

from taxotune.experiment.finalize import fresh_seeds
from taxotune.inference.timing import FEWEST_TEXTS_TIMED, SECONDS_TIMED, TEXTS_TIMED
from taxotune.metrics.scores import Metric
from taxotune.search_spaces.ranges import Params
from taxotune.storage.records import ROW_SHARE
from taxotune.trainables.jobs import FinalizeJob
from taxotune.tuning.budget.family_state import FamilyState

# Of the budget: the most for a step on which no shipped model depends.
_SPARE_SHARE = 0.05
_NEEDED_TO_SHIP = ("speed", "refit", "test")
# These do better with more time than their least, and get up to this much.
_MOST_SECONDS = {"percentile": 120, "learning curve": 5}
# Even the smallest study of highlights scores about this many variants of texts.
_FEWEST_VARIANTS = 600


def finalize_job(
    state: FamilyState,
    trial: int,
    params: Params,
    *,
    ahead: list[FamilyState],
    may_be_shipped: bool,
    budget: float,
    left: float,
) -> FinalizeJob:
    """As many of the steps as the time left allows. The families `ahead` rank before it."""
    spare = _SPARE_SHARE * budget
    costs = step_costs(state, params)
    # The curve is about the data and not the model, so the best family that affords it draws it.
    draws_curve = not any(one.best and _affords_curve(one, one.best.params, spare) for one in ahead)
    steps: dict[str, float] = {}
    unaffordable: dict[str, float] = {}
    for name, cost in costs.items():
        is_asked_for = name == "seeds" and bool(state.experiment.settings.seeds)
        are_spare_seeds = name == "seeds" and not is_asked_for
        allowance = min(left, spare)
        if name == "percentile":
            allowance = min(left, 2 * spare)
        elif is_asked_for or (name in _NEEDED_TO_SHIP and may_be_shipped):
            allowance = left
        if name == "learning curve" and not (draws_curve and cost <= allowance):
            continue
        if are_spare_seeds and budget == math.inf:
            # Without a budget there is no saying what time they are worth.
            unaffordable[name] = math.inf
        elif name == "test" and not ahead and steps and cost > left > 0:
            # The estimate may be wrong, and no later step is worth more to the leader.
            steps[name] = left
        elif cost > allowance or (are_spare_seeds and not may_be_shipped):
            unaffordable[name] = cost
        else:
            steps[name] = max(cost, min(allowance, _MOST_SECONDS.get(name, 0)))
        left -= steps.get(name, 0)
    return FinalizeJob(
        family=state.name,
        trial=trial,
        params=params,
        on_gpu=state.on_gpu,
        estimate=sum(steps.values()),
        steps=steps,
        unaffordable=unaffordable,
    )


def without_seeds(job: FinalizeJob) -> FinalizeJob:
    steps = dict(job.steps)
    if len(steps) == 1 or "seeds" not in steps:
        return job
    unaffordable = job.unaffordable | {"seeds": steps.pop("seeds")}
    return replace(job, steps=steps, unaffordable=unaffordable, estimate=sum(steps.values()))


def step_costs(state: FamilyState, params: Params) -> dict[str, float]:
    """The least seconds of each step that applies. Where time is short, the first ones get it."""
    costs = state.costs
    timing = min(SECONDS_TIMED, 3 * TEXTS_TIMED * costs.seconds_per_text(params))
    found = {
        "speed": costs.scoring_seconds(params, FEWEST_TEXTS_TIMED) + timing,
        "refit": costs.refit_seconds(params),
    }
    if state.experiment.data.test_rows:
        found["test"] = costs.test_seconds(params)
    if state.family.has_attention:
        found["percentile"] = costs.scoring_seconds(params, _FEWEST_VARIANTS)
    # Fewer rows would give a network fewer updates too, and too steep a curve.
    is_a_share = Metric.parse(state.experiment.settings.metric).is_a_share
    if is_a_share and not (state.family.slow or ROW_SHARE in params):
        found["learning curve"] = 1.5 * found["refit"]
    settings = state.experiment.settings
    if fresh_seeds(settings) and (state.family.seeded or settings.seeds):
        found["seeds"] = len(fresh_seeds(settings)) * costs.trial_seconds(params)
    return found


def _affords_curve(state: FamilyState, params: Params, seconds: float) -> bool:
    return step_costs(state, params).get("learning curve", math.inf) < seconds


def makespan(busy: list[float], work: Iterable[float], slots: int) -> float:
    """When the last piece of `work` ends, if each goes to the slot that is free first."""
    free_at = sorted(busy + [0.0] * (slots - len(busy)))
    last = 0.0
    for seconds in work:
        end = free_at[0] + seconds
        heapq.heapreplace(free_at, end)
        last = max(last, end)
    return last
