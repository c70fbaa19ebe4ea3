"""Charts of a search. They take the tables of `analysis.trials` and its kin."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from taxotune.analysis.report.drawing import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    Chart,
    finished,
    logarithmic,
    new_axes,
    series,
    styled,
)

MOST_POINTS = 200
_LONGEST_TICK = 36


def thinned(trials: pd.DataFrame, keep: Collection[int] = ()) -> pd.DataFrame:
    """At most about `MOST_POINTS`, evenly by score, and those of `keep`."""
    ranked = trials.sort_values("score", ascending=False)
    is_drawn = np.arange(len(ranked)) % (1 + (len(ranked) - 1) // MOST_POINTS or 1) == 0
    return ranked[is_drawn | ranked["trial"].isin(keep)]


def _mark_winners(axes: Axes, x: pd.Series, y: pd.Series, is_winner: pd.Series) -> None:
    if is_winner.any():
        axes.plot(x[is_winner], y[is_winner], "*", color=INK, mfc="none", ms=15, label="shipped")


@styled
def score_by_time(
    complete: pd.DataFrame, winners: Collection[int], baseline: float | None, metric: str
) -> Chart:
    axes = new_axes("seconds", metric)
    shown = thinned(complete, winners)
    for index, family in enumerate(shown["family"].unique()):
        own = shown[shown["family"] == family]
        axes.plot(own["ended"], own["score"], ls="", label=family, **series(index))
    in_time = complete.sort_values("ended")
    record = in_time["score"].cummax()
    axes.step(in_time["ended"], record, where="post", color=GREY, lw=1, label="best so far")
    if baseline is not None:
        axes.axhline(baseline, color=GREY, ls=":", label="baseline")
    _mark_winners(axes, shown["ended"], shown["score"], shown["trial"].isin(winners))
    axes.set_xlim(0, None)
    return finished(axes, "Score against time")


@styled
def score_by_cost(
    measured: pd.DataFrame, front: Collection[int], winners: Collection[int], cost: str, metric: str
) -> Chart:
    """`cost` is "predict_ms" or "megabytes"."""
    name = {"predict_ms": "milliseconds a text", "megabytes": "megabytes"}[cost]
    axes = new_axes(name, metric)
    shown = thinned(measured, [*front, *winners])
    on_front = shown["trial"].isin(front)
    for own, marker, colour, label in [
        (shown[~on_front], ".", GREY, "other trials"),
        (shown[on_front], "o", BLUE, "Pareto front"),
    ]:
        axes.plot(own[cost], own["score"], marker, color=colour, label=label)
    _mark_winners(axes, shown[cost], shown["score"], shown["trial"].isin(winners))
    logarithmic(axes)
    return finished(axes, f"Score against {name}")


@styled
def score_by_parameter(
    trials: pd.DataFrame, parameter: str, winners: Collection[int], metric: str, *, log: bool
) -> Chart:
    """Of one family's complete and pruned trials."""
    shown = thinned(trials[trials[parameter].notna()], winners)
    x = shown[parameter]
    y = shown["score"]
    axes = new_axes(parameter, metric)
    is_number = x.map(lambda value: type(value) in (int, float)).all()
    if not is_number:
        x, names = pd.factorize(x.astype(str), sort=True)
        x = pd.Series(x, shown.index)
        _name_the_choices(axes, list(names))
    elif (x % 1 == 0).all():
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    for status, marker, colour in [("complete", "o", BLUE), ("pruned", "x", ORANGE)]:
        if (own := shown["status"] == status).any():
            axes.plot(x[own], y[own], marker, color=colour, alpha=0.7, label=status)
    _mark_winners(axes, x, y, shown["trial"].isin(winners))
    if is_number and log and (x > 0).all():
        logarithmic(axes)
    return finished(axes, f"{shown['family'].iloc[0]}: {parameter}")


def _name_the_choices(axes: Axes, names: list[str]) -> None:
    """Long names would overprint each other, so they go in the legend."""
    names = [name.rpartition("/")[2] for name in names]
    if len(names) * max(map(len, names)) > _LONGEST_TICK:
        for number, name in enumerate(names, start=1):
            axes.plot([], [], ".", color=GREY, label=f"{number}: {name}")
        names = [str(number) for number in range(1, len(names) + 1)]
    axes.set_xticks(range(len(names)), names)
    axes.set_xlim(-0.5, len(names) - 0.5)


@styled
def rungs(family: str, curves: list[tuple[str, list[float]]], metric: str) -> Chart:
    """Each trial's status, and its score at each rung."""
    axes = new_axes("rung", metric)
    for status, curve in curves:
        axes.plot(
            range(1, len(curve) + 1), curve, color=BLUE if status == "complete" else GREY, lw=0.7
        )
    if stops := [(len(curve), curve[-1]) for status, curve in curves if status == "pruned"]:
        axes.plot(*np.transpose(stops), "x", color=ORANGE, label="pruned by ASHA")
    axes.set_xticks(range(1, max(len(curve) for _, curve in curves) + 1))
    return finished(axes, f"{family}: trials, rung by rung")


@styled
def expected_best(table: pd.DataFrame, dataset: str, metric: str) -> Chart:
    axes = new_axes("trials", f"validation {metric}")
    for index, (family, own) in enumerate(table.groupby("family", sort=False)):
        axes.plot(own["trials"], own["expected_best"], ms=3, label=family, **series(index))
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return finished(axes, dataset)
