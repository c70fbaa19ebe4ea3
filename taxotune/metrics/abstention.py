"""Selective classification: a model answers only where its confidence reaches a threshold.

The threshold for any precision follows from what the model keeps of its held-out rows.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from taxotune.metrics.confidence import curve, rows_needed, threshold_for
from taxotune.metrics.novelty import RobustScale, Vocabulary

DIGITS = 6
# Even where every held-out row would do, a text less confident than nearly all is refused.
_LOWEST_THRESHOLD_QUANTILE = 0.01


@dataclass(frozen=True, kw_only=True)
class Abstention:
    sure: list[list[float]]
    """Levels x held-out rows: the probability of being right down to that level."""
    right_levels: list[int]
    peak: RobustScale
    vocabulary: Vocabulary

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Abstention":
        words = saved["vocabulary"]
        return cls(
            sure=saved["sure"],
            right_levels=saved["right_levels"],
            peak=RobustScale(**saved["peak"]),
            vocabulary=Vocabulary(words["hashes"], words["counts"], RobustScale(**words["usual"])),
        )

    @cached_property
    def _by_level(self) -> list[tuple[NDArray, NDArray]]:
        levels = np.array(self.right_levels)
        return [
            (np.array(confidence), levels > level) for level, confidence in enumerate(self.sure)
        ]

    @property
    def whole(self) -> tuple[NDArray, NDArray]:
        """The confidence in each held-out row's whole answer, and whether it was right."""
        return self._by_level[-1]

    @cached_property
    def thresholds(self) -> Callable[[float], NDArray]:
        """From a precision to each level's threshold. A server asks for the same ones all day."""
        return lru_cache(maxsize=16)(self._thresholds)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _thresholds(self, precision: float) -> NDArray:
        """An upper level's threshold is for the rows that no deeper one accepts."""
        thresholds: list[float] = []
        left = np.ones(len(self.right_levels), dtype=bool)
        for confidence, right in reversed(self._by_level):
            lowest = float(np.quantile(confidence, _LOWEST_THRESHOLD_QUANTILE, method="lower"))
            needed = threshold_for(precision, confidence[left], right[left])
            thresholds.insert(0, max(needed, lowest, 10**-DIGITS))
            left &= confidence < thresholds[0]
        return np.array(thresholds)

    def table(self) -> list[tuple[float, float, float | None]]:
        """Some usual precisions, each with the held-out coverage and accepted accuracy."""
        confidence, right = self.whole
        lines = []
        for precision in (0.8, 0.9, 0.95, 0.99):
            kept = right[confidence >= self.thresholds(precision)[-1]]
            accuracy = float(kept.mean()) if len(kept) else None
            lines.append((precision, len(kept) / len(right), accuracy))
        return lines

    def skip_reason(self, precision: float) -> str | None:
        """Why no row can be accepted at this precision, if that is so."""
        if np.isfinite(self.thresholds(precision)[-1]):
            return None
        rows = len(self.right_levels)
        needed = rows_needed(precision)
        if rows < needed:
            cause = f"Too few rows to promise a precision of {precision:g}: that takes {needed:,} "
            cause += f"held-out rows, and this model had {rows:,}."
        else:
            _, count, share = curve(*self.whole)
            cause = f"This model cannot promise a precision of {precision:g}: of its {rows:,} "
            cause += f"held-out rows, the surest {needed:,} or more were at best "
            cause += f"{share[count >= needed].max():.1%} right, which leaves no margin."
        return f"{cause} So no row is accepted. Ask for less, or train on more rows."
