"""What is done with a family's best trial at the end, and how long that takes."""

import heapq
import math
from collections.abc import Iterable

from taxotune.models.predictor import TEXTS_TIMED
from taxotune.store.records import Trial
from taxotune.tuning.jobs import Job
from taxotune.tuning.planning.arm import Arm

# Shares of the budget.
_LEADERS_REFIT = 0.5
_OTHER_REFIT = 0.06
_SEED_RERUNS = 0.02
_HIGHLIGHTS = 0.08

# Even the smallest study of highlights scores about this many variants of texts.
_FEWEST_VARIANTS = 600
_MOST_HIGHLIGHT_SECONDS = 120.0
_FRESH_SEEDS = 2
_FINALISTS = 3


def final_job(
    arm: Arm, best: Trial, *, ranking: list[str], budget: float, left: float, test_rows: int
) -> Job:
    """As much of refitting, explaining and rerunning as the time left allows."""
    params = best.params
    seconds = arm.scoring_seconds(params, TEXTS_TIMED + test_rows)
    explains = arm.family.has_attention
    seconds += (least := explains * arm.scoring_seconds(params, _FEWEST_VARIANTS))
    share = _LEADERS_REFIT if arm.name in ranking[:1] else _OTHER_REFIT
    refit = arm.refit_seconds(params) <= min(share * budget, left - seconds)
    seconds += refit * arm.refit_seconds(params)
    longer = min(_HIGHLIGHTS * budget, _MOST_HIGHLIGHT_SECONDS, left - seconds)
    seconds += (longer := explains * max(0, longer))
    reruns = _FRESH_SEEDS * arm.seconds(params)
    rerun = budget < math.inf and reruns <= min(_SEED_RERUNS * budget, left - seconds)
    rerun &= arm.family.seeded and arm.name in ranking[:_FINALISTS]
    return arm.job(
        *("final", best.trial, params),
        estimate=seconds + rerun * reruns,
        refit=refit,
        seeds=rerun * _FRESH_SEEDS,
        highlight_seconds=least + longer,
    )


def makespan(busy: list[float], work: Iterable[float], slots: int) -> float:
    """When the last piece of `work` ends, if each goes to the slot that is free first."""
    free_at, last = sorted(busy + [0.0] * (slots - len(busy))), 0.0
    for seconds in work:
        last = max(last, end := free_at[0] + seconds)
        heapq.heapreplace(free_at, end)
    return last
