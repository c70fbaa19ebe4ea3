"""How a config's score grows with the labelled rows, and what twice as many would likely give."""

import math
import time
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit, logit

from taxotune.classifiers.deadline import OutOfTime
from taxotune.datasets.matrices import stack
from taxotune.experiment.experiment import Experiment
from taxotune.metrics.bootstrap import Estimate
from taxotune.metrics.tree_scores import Scores, in_form_of
from taxotune.search_spaces.ranges import Params

SHARES = (1 / 8, 1 / 4, 1 / 2)
_FEWEST_ROWS = 40
# Real curves bend. benchmarks/learning_curve.py measures how often this allowance holds the truth.
_SHARE_OFF = 0.5
_ALWAYS_OFF = 0.01


def learning_curve(
    experiment: Experiment, family: str, params: Params, scores: Scores, deadline: float
) -> dict[str, Any] | None:
    """`scores` are the config's on the validation rows. `None` if no fold ends by `deadline`."""
    problem = experiment.problem
    split = problem.split
    if len(split.training_rows(0)) < _FEWEST_ROWS:
        return None
    by_fold: list[list[Scores]] = []
    took = 0.0
    with suppress(OutOfTime):
        while len(by_fold) < split.folds and time.monotonic() + took < deadline:
            started = time.monotonic()
            by_fold.append(_scores_by_share(experiment, family, params, len(by_fold), deadline))
            took = time.monotonic() - started
    if not by_fold:
        return None
    judged = len(split.validation_rows(len(by_fold)))
    by_share = [*map(stack, zip(*by_fold, strict=True)), scores[:judged]]
    predictions = [problem.cross_fitted(one, params, len(by_fold)) for one in by_share]
    estimates = [one.estimate(problem.metric) for one in predictions]
    rows = len(experiment.data.rows)
    sizes = np.array([*SHARES, 1]) * (rows - judged / len(by_fold))
    return {
        "judged_on": judged,
        "points": [_point(size, one) for size, one in zip(sizes, estimates, strict=True)],
        "forecast": _forecast(sizes, estimates, rows),
    }


def _scores_by_share(
    experiment: Experiment, family: str, params: Params, fold: int, deadline: float
) -> list[Scores]:
    problem = experiment.problem
    training = problem.split.training_rows(fold)
    training = training[_even_order(csr_array(problem.targets[training]), fold)]
    held_out = problem.texts.take(problem.split.held_out_rows(fold))
    found = []
    for share in SHARES:
        if time.monotonic() > deadline:
            raise OutOfTime(time.monotonic() - deadline)
        rows = np.sort(training[: round(share * len(training))])
        (learner,) = experiment.train(family, params, rows, deadline=deadline).learners
        found.append(in_form_of(problem.task, learner.score(held_out)))
    return found


def _even_order(targets: csr_array, seed: int) -> NDArray[np.intp]:
    """A random order of which every beginning has about its share of each label."""
    random = np.random.default_rng(seed)
    rarest = csr_array(targets * (1 / np.maximum(targets.sum(axis=0), 1))).argmax(axis=1)
    place = np.empty(len(rarest))
    for label in np.unique(rarest):
        own = np.flatnonzero(rarest == label)
        place[own] = (random.permutation(len(own)) + random.random()) / len(own)
    return np.argsort(place)


def _point(rows: float, score: Estimate) -> dict[str, float]:
    low, high = score.interval
    return {"rows": round(rows), "score": score.value, "low": low, "high": high}


def _forecast(sizes: NDArray, estimates: list[Estimate], rows: int) -> dict[str, float]:
    """The gain from `rows` to twice as many, if the log-odds go on rising with the log of the rows.

    The line goes through the last point and the one at a quarter of its rows.
    """

    def extended(earlier: Any, last: Any) -> tuple[Any, Any]:
        start, end = (logit(np.clip(score, 1e-3, 1 - 1e-3)) for score in (earlier, last))
        slope = np.maximum(end - start, 0) / np.log2(sizes[-1] / sizes[-3])
        now = end + slope * np.log2(rows / sizes[-1])
        return expit(now), expit(now + slope) - expit(now)

    earlier = estimates[-3]
    last = estimates[-1]
    now, gain = map(float, extended(earlier.value, last.value))
    sampling = 2 * extended(earlier.resampled, last.resampled)[1].std(axis=1).max()
    reach = math.hypot(sampling, _SHARE_OFF * gain, _ALWAYS_OFF)
    return {
        "rows": 2 * rows,
        "score": now + gain,
        "gain": gain,
        "gain_low": max(0.0, gain - reach),
        "gain_high": min(1 - now, gain + reach),
    }
