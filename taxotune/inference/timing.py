"""How long a model takes, as nearly as can be told on a machine that has other work."""

import time
from collections.abc import Sequence
from statistics import fmean, median

from taxotune.datasets.rows import Row
from taxotune.inference.predictor import Predictor
from taxotune.storage.model_folder import Member

TEXTS_TIMED = 200
FEWEST_TEXTS_TIMED = 24
SECONDS_TIMED = 2.0
_TURNS = 3


def seconds_alone(predictor: Predictor, rows: Sequence[Row]) -> float:
    """For a call with one text."""
    return median(_seconds(predictor, [row]) for row in rows[:FEWEST_TEXTS_TIMED])


def seconds_a_text(predictor: Predictor, rows: Sequence[Row], *, roughly: bool = False) -> float:
    """In a batch, as a sweep's `--max-predict-time` counts it. A slow model gets a small one."""
    # The first text pays for what a model prepares once.
    predictor.probabilities(rows[:1])
    many = rows[:: 1 + len(rows) // TEXTS_TIMED]
    # A few texts share one batch, in which unlike lengths would be padded to the longest.
    usual = fmean(len(row.text) for row in many)
    few = sorted(many, key=lambda row: abs(len(row.text) - usual))[:FEWEST_TEXTS_TIMED]
    seconds = _seconds(predictor, few) / len(few)
    turns = min(_TURNS, int(SECONDS_TIMED / (seconds * len(many))))
    if roughly or not turns:
        return seconds
    return median(_seconds(predictor, many) for _ in range(turns)) / len(many)


def seconds_together(members: Sequence[Member], seconds: Sequence[float]) -> float:
    """From each member's time alone. Of those that share an encoder's pass, the slowest counts."""
    by_pass: dict[tuple[int, int | None], float] = {}
    for member, own in zip(members, seconds, strict=False):
        first = next(i for i, one in enumerate(members) if one is member or member.shares_with(one))
        key = first, member.params.get("max_length")
        by_pass[key] = max(own, by_pass.get(key, 0))
    return sum(by_pass.values())


def _seconds(predictor: Predictor, rows: Sequence[Row]) -> float:
    clock = time.perf_counter()
    processor = time.process_time()
    predictor.probabilities(rows)
    # Time on the clock beyond the processor's went to other programs.
    on_the_clock = time.perf_counter() - clock
    on_the_processor = time.process_time() - processor
    return min(on_the_clock, on_the_processor or on_the_clock)
