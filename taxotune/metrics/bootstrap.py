"""Bootstrap intervals: a score's uncertainty, by resampling the rows it was measured on."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import betaincinv, stdtrit

from taxotune.datasets.taxonomy import LabelMatrix, Taxonomy
from taxotune.metrics.ranking import Top, mean_figure, ranking_figures
from taxotune.metrics.scores import Metric, exactly_right, ratio

_RESAMPLES = 1000
_RESAMPLES_OF_A_FUNCTION = 200
_DRAWS_AT_ONCE = 2_000_000
_TAIL = 0.025
# Two models that agree on all of n texts may still differ on 3 in n: the rule of three.
_UNSEEN_DIFFERENCES = 3


@dataclass(frozen=True)
class Estimate:
    value: float
    resampled: NDArray
    """Kinds x resamples. Estimates on the same rows share them, so a difference is paired."""
    texts: float
    """How many independent texts the rows are worth. Duplicates make it less than their number."""
    is_difference: bool = False
    is_a_share: bool = True
    """Whether the metric lies between 0 and 1."""

    @property
    def interval(self) -> tuple[float, float]:
        """95%, from the resamples' spread alone: they miss rare labels, so their mean is off."""
        variance = float(np.nanvar(self.resampled, axis=1).max())
        value = self.value
        if not self.is_a_share:
            half = float(stdtrit(max(self.texts - 1, 1), 1 - _TAIL) * variance**0.5)
            return value - half, value + half
        if self.is_difference:
            reach = stdtrit(max(self.texts - 1, 1), 1 - _TAIL)
            half = max(reach * variance**0.5, _UNSEEN_DIFFERENCES / self.texts)
            return max(-1.0, float(value - half)), min(1.0, float(value + half))
        # Korn and Graubard's interval: the exact binomial one, for as many trials as would vary
        # this much. At 0 and 1 resamples do not vary, so each text counts as one trial.
        trials = self.texts
        if 0 < value < 1 and variance:
            trials = value * (1 - value) / variance
        right = value * trials
        wrong = (1 - value) * trials
        low = betaincinv(right, wrong + 1, _TAIL) if right else 0
        high = betaincinv(right + 1, wrong, 1 - _TAIL) if wrong else 1
        return float(low), float(high)

    def minus(self, other: "Estimate") -> "Estimate":
        gap = self.value - other.value
        resampled = self.resampled - other.resampled
        return Estimate(gap, resampled, self.texts, is_difference=True, is_a_share=self.is_a_share)

    def ties_with(self, other: "Estimate") -> bool:
        low, high = self.minus(other).interval
        return low <= 0 <= high


def estimate(
    gold: LabelMatrix,
    predicted: LabelMatrix,
    taxonomy: Taxonomy,
    metric: Metric,
    groups: NDArray[np.intp] | None = None,
    top: Top | None = None,
    probabilities: Any = None,
) -> Estimate:
    """`groups` numbers the rows as `row_groups` does. By default all texts differ."""
    groups = np.arange(gold.shape[0]) if groups is None else groups
    value = metric.against(gold, taxonomy, probabilities)(predicted, top)
    if metric.is_function:

        def score(rows: NDArray) -> float:
            own = None if probabilities is None else probabilities[rows]
            return metric.against(gold[rows], taxonomy, own)(predicted[rows])

        resampled = _resample_rows(score, groups)
        return Estimate(value, resampled, _worth(groups), is_a_share=metric.is_a_share)
    if metric.ranks and top is not None:
        return mean_estimate(ranking_figures(metric.name, metric.k, top, gold, taxonomy), groups)
    columns = metric.columns(taxonomy)
    # A label that is neither given nor predicted counts for nothing, and most of a wide task's are.
    columns = columns[(gold.sum(axis=0) + predicted.sum(axis=0))[columns] > 0]
    gold = gold[:, columns]
    predicted = predicted[:, columns]
    if metric.name == "accuracy":
        return mean_estimate(exactly_right(gold, predicted), groups)
    counted = [csr_array(m, dtype=np.float32) for m in (gold * predicted, predicted, gold)]
    if metric.name == "micro_f1":
        counted = [matrix.sum(axis=1)[:, None] for matrix in counted]
    resampled = _resample(lambda times: metric.f1(*(times @ m for m in counted)), groups)
    return Estimate(value, resampled, _worth(groups))


def mean_estimate(values: NDArray, groups: NDArray[np.intp]) -> Estimate:
    """For a score that is the mean of one value from 0 to 1 for each row. NaN leaves a row out."""
    counted = ~np.isnan(values)
    own = np.nan_to_num(values)
    resampled = _resample(lambda times: ratio(times @ own, times @ counted), groups)
    return Estimate(mean_figure(values), resampled, _worth(groups))


def _resample(score: Callable[[NDArray], NDArray], groups: NDArray[np.intp]) -> NDArray:
    """`score` takes resamples x rows: how often each row is drawn. Duplicates go together.

    A much repeated text that happens to be right hides how much hangs on it. So a second kind of
    resample deals the numbers of copies out anew, and the kind that varies more counts.
    """
    random = np.random.default_rng(0)
    sizes = np.bincount(groups)
    found = []
    at_once = int(np.clip(_DRAWS_AT_ONCE // len(groups), 1, 200))
    for _ in range(0, _RESAMPLES, at_once):
        draws = random.integers(len(sizes), size=(at_once, len(sizes)))
        places = (draws + len(sizes) * np.arange(at_once)[:, None]).ravel()
        kinds: list[NDArray] = [np.bincount(places, minlength=draws.size).reshape(draws.shape)]
        if sizes.max() > 1:
            copies = np.bincount(places, np.tile(sizes, at_once), draws.size)
            kinds.append(copies.reshape(draws.shape) / sizes)
        found.append([score(times[:, groups].astype(np.float32)) for times in kinds])
    return np.hstack(found).astype(float)


def _resample_rows(score: Callable[[NDArray], float], groups: NDArray[np.intp]) -> NDArray:
    """For a metric that must be called anew on each resample's rows."""
    random = np.random.default_rng(0)
    count = groups.max() + 1
    found = np.full(_RESAMPLES_OF_A_FUNCTION, np.nan)
    for index in range(len(found)):
        times = np.bincount(random.integers(count, size=count), minlength=count)
        # A resample may lack a class without which the metric is undefined.
        with suppress(ArithmeticError, ValueError):
            found[index] = score(np.repeat(np.arange(len(groups)), times[groups]))
    return found[None]


def f1_intervals(
    hits: NDArray, predicted: NDArray, support: NDArray, groups: NDArray[np.intp]
) -> tuple[NDArray, NDArray]:
    """For each label, from the exact interval of its hits among the rows where it is in play."""
    independent = _worth(groups) / len(groups)
    right = independent * hits
    wrong = independent * (predicted + support - 2 * hits)
    low = np.where(right > 0, betaincinv(np.maximum(right, 1e-9), wrong + 1, _TAIL), 0)
    high = np.where(wrong > 0, betaincinv(right + 1, np.maximum(wrong, 1e-9), 1 - _TAIL), 1)
    return 2 * low / (1 + low), 2 * high / (1 + high)


def _worth(groups: NDArray[np.intp]) -> float:
    """Kish's effective sample size."""
    sizes = np.bincount(groups)
    return float(sizes.sum() ** 2 / np.square(sizes).sum())
