"""A weighted mean of calibrated models: chosen greedily, judged on rows that did not choose it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import nnls

from taxotune.datasets.task import HeldOutTask, Task
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.inference.predictor import combine
from taxotune.metrics.calibration import Calibration, calibrate, fit_calibration
from taxotune.metrics.decoder_fit import by_parts, cross_fit_parts, fit_decoder
from taxotune.metrics.decoding import Decoder
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.ranking import REPORTED_RANKS, Top, top_ends
from taxotune.metrics.scores import Metric
from taxotune.metrics.tree_scores import Scores
from taxotune.storage.model_folder import Member

_MOST_MEMBERS = 4
# A smaller member would cost its whole size and prediction time, and change next to nothing.
_LEAST_WEIGHT = 0.08
# By which a new member must lower the squared error. It keeps a few rows from choosing by noise.
_STANDARD_ERRORS = 1.0


@dataclass(frozen=True)
class Candidate:
    name: str
    member: Member
    scores: Scores
    """On the validation rows."""
    cost: float = 0.0
    """The members' costs together keep to the limit that the ensemble is given."""
    size: int = 0


@dataclass(frozen=True)
class Ensemble:
    candidates: list[Candidate]
    """Those chosen, heaviest first, each member with its weight and calibration."""
    decoder: Decoder
    predictions: Predictions
    """For each validation row, from an ensemble that was chosen without that row."""
    score: float

    @property
    def members(self) -> list[Member]:
        return [candidate.member for candidate in self.candidates]


def fit_ensemble(
    candidates: Sequence[Candidate],
    gold: LabelMatrix,
    task: HeldOutTask,
    metric: Metric,
    cost_limit: float = math.inf,
    size_limit: float = math.inf,
) -> Ensemble:
    """It starts from the first candidate."""
    # The baseline's rule fits no threshold.
    rules = (candidate.member.params["decoding"] for candidate in candidates)
    rule = next((rule for rule in rules if rule != "fixed"), "fixed")
    count = gold.shape[0]

    def fits(members: list[Candidate]) -> bool:
        cost = sum(one.cost for one in members)
        return cost <= cost_limit and sum(one.size for one in members) <= size_limit

    def fit(rows: NDArray) -> tuple[list[Candidate], Decoder]:
        chosen = _select(candidates, rows, gold, task.take(rows), fits)
        mean = _mean(chosen, rows, task)
        return chosen, fit_decoder(mean, gold[rows], task.take(rows), metric, rule)

    fitted_without = {part.tobytes(): fit(~part) for part in cross_fit_parts(count, task)}

    def decode(part: NDArray) -> LabelMatrix:
        chosen, decoder = fitted_without[part.tobytes()]
        return decoder.decode(_mean(chosen, part, task), task.take(part))

    def calibrated(part: NDArray) -> Scores:
        chosen, decoder = fitted_without[part.tobytes()]
        return decoder.probabilities(_mean(chosen, part, task), task.take(part))

    def rank(part: NDArray) -> Top:
        return top_ends(calibrated(part), task, max(metric.k, *REPORTED_RANKS))[0]

    labels = by_parts(count, task, decode)
    predictions = Predictions(task.taxonomy, gold, labels, task.groups, by_parts(count, task, rank))
    if metric.is_users:
        predictions = replace(predictions, probabilities=by_parts(count, task, calibrated))
    chosen, decoder = fit(np.ones(count, bool))
    return Ensemble(chosen, decoder, predictions, predictions.score(metric))


def _mean(candidates: Sequence[Candidate], rows: NDArray, task: Task) -> Scores:
    members = [candidate.member for candidate in candidates]
    return combine([candidate.scores[rows] for candidate in candidates], members, task.take(rows))


def _select(
    candidates: Sequence[Candidate],
    rows: NDArray,
    gold: LabelMatrix,
    task: Task,
    fits: Callable[[list[Candidate]], bool],
) -> list[Candidate]:
    """By squared error, which few rows pin down far better than they do the metric."""
    found = [_errors(candidate.scores[rows], gold[rows], task) for candidate in candidates]
    errors, calibrations = zip(*found, strict=True)

    def with_one_more(kept: dict[int, float], new: int) -> dict[int, float]:
        weights = _weights([errors[index] for index in [*kept, new]])
        return {i: w for i, w in zip([*kept, new], weights.tolist(), strict=True) if w}

    def loss_by_row(kept: dict[int, float]) -> NDArray:
        mean = sum(weight * errors[index] for index, weight in kept.items())
        return _squared(mean)

    kept = {0: 1.0}
    for _ in range(_MOST_MEMBERS - 1):
        options = [with_one_more(kept, new) for new in range(len(candidates)) if new not in kept]
        options = [o for o in options if fits([candidates[index] for index in o])]
        before = loss_by_row(kept)
        sure = [_sure_part(before - loss_by_row(option)) for option in options]
        if max(sure, default=0) <= 0:
            break
        kept = options[int(np.argmax(sure))]
    return [
        replace(
            candidates[i],
            member=replace(candidates[i].member, weight=w, calibration=calibrations[i]),
        )
        for i, w in sorted(kept.items(), key=lambda pair: -pair[1])
    ]


def is_surely_closer(one: Candidate, other: Candidate, gold: LabelMatrix, task: Task) -> bool:
    """Whether its calibrated scores lie closer to the labels, by the rule that picks members."""
    own, others = (_squared(_errors(each.scores, gold, task)[0]) for each in (one, other))
    return _sure_part(others - own) > 0


def _errors(scores: Scores, gold: LabelMatrix, task: Task) -> tuple[Scores, Calibration]:
    calibration = fit_calibration(scores, gold, task)
    return calibrate(scores, calibration, task) - gold, calibration


def _squared(errors: Scores) -> NDArray:
    return np.asarray((errors * errors).sum(axis=1))


def _sure_part(gains: NDArray) -> float:
    return gains.mean() - _STANDARD_ERRORS * gains.std() / math.sqrt(len(gains))


def _weights(errors: list[Scores]) -> NDArray:
    """Those with the least squared error, each either 0 or worth having."""
    products = np.array([[(a * b).sum() for b in errors] for a in errors], dtype=float)
    products += (1e-3 * products.diagonal().min() + 1e-9) * np.eye(len(errors))
    kept = np.arange(len(errors))
    while True:
        # The least w'Pw with w >= 0 and sum 1 is a scaled solution of this problem.
        factor = np.linalg.cholesky(products[np.ix_(kept, kept)])
        weights = nnls(factor.T, np.linalg.solve(factor, np.ones(len(kept))))[0]
        weights = weights / weights.sum()
        if weights.min() >= _LEAST_WEIGHT:
            return np.bincount(kept, weights, len(errors))
        kept = np.delete(kept, weights.argmin())
