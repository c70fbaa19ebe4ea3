"""Charts of finished models: their scores, their abstention and their highlights."""

from typing import Any

import numpy as np
import pandas as pd

from taxotune.analysis.report.drawing import (
    BLUE,
    GREY,
    ORANGE,
    Chart,
    finished,
    logarithmic,
    new_axes,
    series,
    styled,
)
from taxotune.metrics.abstention import Abstention
from taxotune.metrics.confidence import calibration_error, curve, reliability

_MOST_POINTS = 400
# The share right among fewer rows than this jumps about, and would set the scale.
_FEWEST_ROWS = 10


@styled
def leaderboard(board: pd.DataFrame, metric: str) -> Chart:
    axes = new_axes(metric, "", height=0.9 + 0.28 * len(board))
    axes.figure.set_layout_engine("constrained")  # type: ignore[union-attr]
    places = -np.arange(len(board))
    for index, (prefix, name) in enumerate({"": "validation", "test_": "test"}.items()):
        if f"{prefix}score" in board:
            y = places - 0.28 * index
            axes.hlines(y, board[f"{prefix}low"], board[f"{prefix}high"], series(index)["color"])
            axes.plot(board[f"{prefix}score"], y, ls="", label=name, **series(index))
    axes.set_yticks(places, board["model"])
    return finished(axes, "Each model's score, with its 95% interval")


@styled
def f1_by_examples(categories: pd.DataFrame, model: str) -> Chart:
    axes = new_axes("examples of the category", "validation F1")
    f1 = f"{model} f1"
    for level, own in categories[categories["support"] > 0].groupby("level"):
        # Thousands of rare labels share a few points, and each would take its room in the file.
        own = own.drop_duplicates(["examples", f1])
        own = own.sample(min(len(own), _MOST_POINTS), random_state=0)
        style = series(level - 1)
        axes.plot(own["examples"], own[f1], ls="", alpha=0.6, label=f"level {level}", **style)
    axes.set_ylim(-0.03, 1.03)
    logarithmic(axes)
    return finished(axes, "F1 against the number of examples")


@styled
def learning_curve(measured: dict[str, Any], metric: str) -> Chart:
    points = pd.DataFrame(measured["points"])
    last = points.iloc[-1]
    rows, score, gain, low, high = (
        measured["forecast"][name] for name in ("rows", "score", "gain", "gain_low", "gain_high")
    )
    axes = new_axes("training rows", metric)
    axes.fill_between(points["rows"], points["low"], points["high"], color=BLUE, alpha=0.15)
    axes.plot(points["rows"], points["score"], "o-", color=BLUE, label="measured")
    axes.plot([last["rows"], rows], [last["score"], score], "--", color=ORANGE, lw=1)
    axes.vlines(rows, score - gain + low, score - gain + high, ORANGE)
    axes.plot(rows, score, "s", color=ORANGE, label="forecast")
    logarithmic(axes)
    return finished(axes, "The learning curve")


@styled
def precision_by_coverage(abstention: Abstention) -> Chart:
    sure, right = abstention.whole
    axes = new_axes("coverage: share of rows accepted", "share of those that are right")
    _, count, share = curve(sure, right)
    shown = (count >= min(_FEWEST_ROWS, len(sure))).nonzero()[0]
    shown = shown[:: -(1 + len(shown) // _MOST_POINTS)]
    axes.plot(count[shown] / len(sure), share[shown], color=BLUE)
    for index, (precision, coverage, accuracy) in enumerate(abstention.table(), start=1):
        if accuracy:
            axes.plot(coverage, accuracy, ms=7, label=f"P = {precision}", **series(index))
    axes.set_xlim(0, 1.02)
    return finished(axes, "Precision against coverage")


@styled
def calibration(abstention: Abstention) -> Chart:
    sure, right = abstention.whole
    axes = new_axes("probability given", "share right")
    counts, said, seen = reliability(sure, right)
    axes.plot([0, 1], [0, 1], ":", color=GREY, label="under this line it is too sure")
    axes.scatter(said, seen, 8 + 200 * counts / len(sure), color=BLUE, clip_on=False)
    axes.set(xlim=(0, 1), ylim=(0, 1))
    return finished(axes, f"Calibration, with an error of {calibration_error(sure, right):.3f}")


@styled
def amount_curve(points: pd.DataFrame, amount: str, chosen: float, *, by_people: bool) -> Chart:
    """`amount` is "cut", "n" or "m"."""
    x = points[amount]
    figure = "f1" if by_people else "faithfulness"
    axes = new_axes(amount, "word F1" if by_people else "faithfulness")
    axes.plot(x, points[figure], "--", color=BLUE, label="marked words")
    axes.plot(x, points[f"random_{figure}"], ":", color=GREY, label="random words")
    if not by_people:
        gain, error = points["gain"], points["standard_error"]
        axes.vlines(x, gain - error, gain + error, BLUE)
        axes.plot(x, gain, "o-", color=BLUE, label="their difference")
    axes.axvline(chosen, color=ORANGE, lw=1, label=f"chosen: {chosen:g}")
    return finished(axes, f"{amount} against {'people’s marks' if by_people else 'random words'}")
