"""Which trials travel together, so that many workers need not wait for the one driver."""

from statistics import fmean

from taxotune.search_spaces.ranges import Params
from taxotune.tuning.budget.family_state import FamilyState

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


def companions(
    state: FamilyState, params: Params, seconds: float, most: float
) -> tuple[Params, ...]:
    """Configs near `params` that read the same features or vectors, to fill about `seconds`."""
    if (
        not (seconds and state.best and state.takes_batches)
        or state.to_rerun
        or params in state.starts
    ):
        return ()
    usual = fmean(trial.seconds for trial in state.trials[-_TRIALS_TIMED:])
    wanted, found = int(min(seconds / max(usual, 1e-3) - 1, most, _MOST_TRIALS)), list[Params]()
    inputs, dearest = state.inputs(params), 2 * state.work(params)
    for _ in range(3 * wanted):
        other = state.study.varied(params)
        if (
            state.study.is_new(other)
            and state.inputs(other) == inputs
            and state.work(other) <= dearest
        ):
            state.study.take(other)
            found.append(other)
        if len(found) == wanted:
            break
    return tuple(found)
