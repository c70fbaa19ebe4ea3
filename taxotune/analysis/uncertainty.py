"""How sure a score is, by resampling the rows that it was measured on."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from taxotune.corpus.taxonomy import LabelMatrix, Taxonomy
from taxotune.scoring.metrics import Metric

_RESAMPLES = 1000
_RESAMPLES_AT_ONCE = 200
_TAILS = (0.025, 0.975)


@dataclass(frozen=True)
class Estimate:
    value: float
    resampled: NDArray
    """Estimates on the same rows share their resamples, so a difference of two is paired."""

    @property
    def interval(self) -> tuple[float, float]:
        # Centred on the value: resamples miss rare labels, which shifts a macro average.
        low, high = np.quantile(self.resampled - self.resampled.mean(), _TAILS) + self.value
        return max(-1.0, float(low)), min(1.0, float(high))

    def minus(self, other: "Estimate") -> "Estimate":
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    def ties_with(self, other: "Estimate") -> bool:
        low, high = self.minus(other).interval
        return low <= 0 <= high


def estimate(
    gold: LabelMatrix, predicted: LabelMatrix, taxonomy: Taxonomy, metric: Metric
) -> Estimate:
    value, columns = metric.against(gold, taxonomy)(predicted), metric.columns(taxonomy)
    gold, predicted = gold[:, columns], predicted[:, columns]
    right = (gold == predicted).all(axis=1)
    counted = [csr_array(m, dtype=np.float32) for m in (gold & predicted, predicted, gold)]
    random, rows, resampled = np.random.default_rng(0), len(gold), []
    for _ in range(_RESAMPLES // _RESAMPLES_AT_ONCE):
        draws = random.integers(rows, size=(_RESAMPLES_AT_ONCE, rows))
        times = np.stack([np.bincount(draw, minlength=rows) for draw in draws]).astype(np.float32)
        if metric.name == "accuracy":
            resampled.append(times @ right / rows)
        else:
            resampled.append(metric.f1(*(times @ matrix for matrix in counted)))
    return Estimate(value, np.concatenate(resampled).astype(float))
