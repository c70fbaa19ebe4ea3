"""A weighted mean of calibrated models, judged on rows that did not choose it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import nnls

from taxotune.corpus.task import Task
from taxotune.corpus.taxonomy import LabelMatrix
from taxotune.models.predictor import combine
from taxotune.scoring.calibration import calibrate, fit_calibration
from taxotune.scoring.decoder_fit import by_parts, fit_decoder
from taxotune.scoring.decoding import Decoder
from taxotune.scoring.metrics import Metric
from taxotune.scoring.tree_scores import Scores
from taxotune.store.model_folder import Member

# A smaller member would cost its whole size and prediction time, and change next to nothing.
_LEAST_WEIGHT = 0.08


@dataclass(frozen=True)
class Entrant:
    name: str
    member: Member
    scores: Scores
    """On the validation rows."""
    seconds_per_text: float


@dataclass(frozen=True)
class Ensemble:
    entrants: list[Entrant]
    """Those chosen, heaviest first, each member with its weight and calibration."""
    decoder: Decoder


def fit_ensemble(
    entrants: Sequence[Entrant], gold: LabelMatrix, task: Task, metric: Metric, time_limit: float
) -> tuple[Ensemble, LabelMatrix]:
    """The ensemble, and for each row the labels from one that was chosen without that row."""
    rule = entrants[0].member.params["decoding"]

    def fit(rows: np.ndarray) -> Ensemble:
        chosen = _weigh(entrants, rows, gold, task, time_limit)
        mean = _mean(chosen, rows, task)
        return Ensemble(chosen, fit_decoder(mean, gold[rows], task.take(rows), metric, rule))

    def decode(part: np.ndarray) -> LabelMatrix:
        fitted = fit(~part)
        return fitted.decoder.decode(_mean(fitted.entrants, part, task), task.take(part))

    return fit(np.ones(gold.shape[0], dtype=bool)), by_parts(gold.shape[0], decode)


def _mean(entrants: Sequence[Entrant], rows: np.ndarray, task: Task) -> Scores:
    members = [entrant.member for entrant in entrants]
    return combine([entrant.scores[rows] for entrant in entrants], members, task.take(rows))


def _weigh(
    entrants: Sequence[Entrant], rows: np.ndarray, gold: LabelMatrix, task: Task, time_limit: float
) -> list[Entrant]:
    """Weights by least squares, which few rows pin down far better than they do the metric."""
    task = task.take(rows)
    calibrations = [fit_calibration(entrant.scores[rows], gold[rows], task) for entrant in entrants]
    pairs = zip(entrants, calibrations, strict=True)
    errors = [calibrate(e.scores[rows], c, task) - gold[rows] for e, c in pairs]
    products = np.array([[(a * b).sum() for b in errors] for a in errors], dtype=float)
    products += (1e-3 * products.diagonal().min() + 1e-9) * np.eye(len(entrants))
    seconds, kept = np.array([e.seconds_per_text for e in entrants]), np.arange(len(entrants))
    while True:
        # The least w'Pw with w >= 0 and sum 1 is a scaled solution of this problem.
        factor = np.linalg.cholesky(products[np.ix_(kept, kept)])
        weights = nnls(factor.T, np.linalg.solve(factor, np.ones(len(kept))))[0]
        weights /= weights.sum()
        if weights.min() < _LEAST_WEIGHT:
            kept = np.delete(kept, weights.argmin())
        elif seconds[kept].sum() > time_limit and len(kept) > 1:
            kept = np.delete(kept, (seconds[kept] / weights).argmax())
        else:
            break
    return [
        replace(
            entrants[i], member=replace(entrants[i].member, weight=w, calibration=calibrations[i])
        )
        for w, i in sorted(zip(weights.tolist(), kept.tolist(), strict=True), reverse=True)
    ]
