"""How long a model takes, as nearly as can be told on a machine that has other work."""

import time
from collections.abc import Sequence
from statistics import median

from taxotune.corpus.rows import Row
from taxotune.models.predictor import TEXTS_TIMED, Predictor

_FEW_TEXTS = 24
_SLOW = 0.003


def seconds_alone(predictor: Predictor, rows: Sequence[Row]) -> float:
    """For a call with one text."""
    return median(_seconds(predictor, [row]) for row in rows[:_FEW_TEXTS])


def seconds_a_text(predictor: Predictor, rows: Sequence[Row]) -> float:
    """In a batch, as a sweep's `--max-predict-time` counts it. A slow model gets a small one."""
    # The first text pays for what a model prepares once.
    predictor.probabilities(rows[:1])
    few, many = (rows[:: 1 + len(rows) // count] for count in (_FEW_TEXTS, TEXTS_TIMED))
    if (seconds := _seconds(predictor, few) / len(few)) > _SLOW:
        return seconds
    return median(_seconds(predictor, many) for _ in range(3)) / len(many)


def _seconds(predictor: Predictor, rows: Sequence[Row]) -> float:
    clock, processor = time.perf_counter(), time.process_time()
    predictor.probabilities(rows)
    # Time on the clock beyond the processor's went to other programs.
    return min(time.perf_counter() - clock, time.process_time() - processor)
