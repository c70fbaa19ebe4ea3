"""Which trials travel together, so that many workers need not wait for the one driver."""

from statistics import fmean

from taxotune.search_spaces.ranges import Params
from taxotune.tuning.budget.family_state import Arm

_MANY_WORKERS = 8
# A job costs the driver about a third of this, so it then has time for every worker.
_SECONDS_FOR_EACH_WORKER = 0.25
_MOST_OF_THE_TIME_LEFT = 0.25
_MOST_TRIALS = 200
_TRIALS_TIMED = 20


def are_many(workers: int) -> bool:
    """Fewer take no batches, and each does the work that others will share on its own."""
    return workers >= _MANY_WORKERS


def batch_seconds(workers: int, left: float) -> float:
    seconds = min(_SECONDS_FOR_EACH_WORKER * workers, _MOST_OF_THE_TIME_LEFT * left)
    return seconds if are_many(workers) else 0.0


def companions(arm: Arm, params: Params, seconds: float, most: float) -> tuple[Params, ...]:
    """Configs near `params` that read the same features or vectors, to fill about `seconds`."""
    if not (seconds and arm.best and arm.takes_batches) or arm.to_rerun or params in arm.starts:
        return ()
    usual = fmean(trial.seconds for trial in arm.trials[-_TRIALS_TIMED:])
    wanted, found = int(min(seconds / max(usual, 1e-3) - 1, most, _MOST_TRIALS)), list[Params]()
    inputs, dearest = arm.inputs(params), 2 * arm.work(params)
    for _ in range(3 * wanted):
        other = arm.study.varied(params)
        if arm.study.is_new(other) and arm.inputs(other) == inputs and arm.work(other) <= dearest:
            arm.study.take(other)
            found.append(other)
        if len(found) == wanted:
            break
    return tuple(found)
