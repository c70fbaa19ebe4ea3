"""How a config's score grows with the labelled rows, and what twice as many would likely give."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import expit, logit

from taxotune.classifiers.deadline import OutOfTime
from taxotune.classifiers.families import Family
from taxotune.classifiers.learner import Context
from taxotune.datasets.matrices import stack
from taxotune.experiment.cross_validation import Problem
from taxotune.metrics.bootstrap import Estimate, estimate
from taxotune.metrics.decoder_fit import cross_fitted_labels, cross_fitted_top
from taxotune.metrics.tree_scores import Scores, only_known
from taxotune.search_spaces.ranges import Params

SHARES = (1 / 8, 1 / 4, 1 / 2)
_FEWEST_ROWS = 40
# Real curves bend. benchmarks/learning_curve.py measures how often this allowance holds the truth.
_SHARE_OFF, _ALWAYS_OFF = 0.5, 0.01
_POINTS_WORTH_LABELLING = 1


def learning_curve(
    problem: Problem,
    family: Family,
    params: Params,
    context: Context,
    scores: Scores,
    seconds: float,
) -> dict[str, Any] | None:
    """`scores` are the config's on the validation rows. `None` if no fold fits in `seconds`."""
    split, deadline = problem.split, min(context.deadline, time.monotonic() + seconds)
    if len(split.training_rows(0)) < _FEWEST_ROWS:
        return None
    context, by_fold, took = replace(context, deadline=deadline), list[list[Scores]](), 0.0
    with suppress(OutOfTime):
        while len(by_fold) < split.folds and (started := time.monotonic()) + took < deadline:
            by_fold.append(_scores_by_share(problem, family, params, context, len(by_fold)))
            took = time.monotonic() - started
    if not by_fold:
        return None
    rows, task = split.validation_rows(len(by_fold)), problem.held_out_task(len(by_fold))
    gold, metric, rule = problem.targets[rows], problem.metric, params["decoding"]
    estimates = []
    for raw in [*map(stack, zip(*by_fold, strict=True)), scores[: len(rows)]]:
        own = only_known(raw, task)
        labels = cross_fitted_labels(own, gold, task, metric, rule)
        top = cross_fitted_top(own, gold, task, rule, metric.k) if metric.ranks else None
        estimates.append(estimate(gold, labels, task.taxonomy, metric, task.groups, top))
    sizes = np.array([*SHARES, 1]) * (len(problem.texts) - len(rows) / len(by_fold))
    return {
        "judged_on": len(rows),
        "points": [_point(size, one) for size, one in zip(sizes, estimates, strict=True)],
        "forecast": _forecast(sizes, estimates, len(problem.texts)),
    }


def _scores_by_share(
    problem: Problem, family: Family, params: Params, context: Context, fold: int
) -> list[Scores]:
    training = problem.split.training_rows(fold)
    training = training[_even_order(csr_array(problem.targets[training]), fold)]
    held_out, found = problem.texts.take(problem.split.held_out_rows(fold)), []
    for share in SHARES:
        if (late := time.monotonic() - context.deadline) > 0:
            raise OutOfTime(late)
        rows = np.sort(training[: round(share * len(training))])
        task = replace(problem.task, counts=tuple(problem.targets[rows].sum(axis=0).tolist()))
        learner = family.learner_class()(params, replace(context, task=task))
        problem.train_on(learner, rows)
        found.append(learner.score(held_out))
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

    earlier, last = estimates[-3], estimates[-1]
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


def curve_advice(curve: dict[str, Any], metric: str) -> str:
    forecast = curve["forecast"]
    gain, low, high = (100 * forecast[name] for name in ("gain", "gain_low", "gain_high"))
    what_next = (
        "taxotune suggest picks the texts to label."
        if gain >= _POINTS_WORTH_LABELLING
        else "Better labels may gain more: taxotune audit finds wrong ones."
    )
    return (
        f"Twice the labelled rows ({forecast['rows']:,}) would add about {gain:.1f} points of "
        f"{metric}, likely {low:.1f} to {high:.1f}. {what_next}"
    )
