"""The report's charts, as SVG to put inside the page."""

import io
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from taxotune.storage.records import BASELINE, Trial, best_trials

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "taxotune",
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
}
_BLUE = "#1f6fb2"
_ORANGE = "#c2570c"
_GREY = "#8a8f98"
_MOST_POINTS = 1000
_MARKERS = "osD^vPX*<>"
_PANELS_ACROSS = 5


@contextmanager
def _drawing(width: float, height: float) -> Iterator[tuple[Figure, Callable[[], Markup]]]:
    with matplotlib.rc_context(_STYLE):
        figure = Figure(figsize=(width, height), layout="constrained")

        def finish() -> Markup:
            svg = io.StringIO()
            figure.savefig(
                svg,
                format="svg",
                metadata=dict.fromkeys(["Date", "Creator", "Format", "Type"]),
            )
            return Markup(svg.getvalue()[svg.getvalue().index("<svg") :])

        yield figure, finish


def leaderboard(board: pd.DataFrame, metric: str) -> Markup:
    with _drawing(7, 0.8 + 0.28 * len(board)) as (figure, finish):
        axes = figure.subplots()
        places = -np.arange(len(board))
        for prefix, name, colour, marker in [
            ("", "validation", _BLUE, "o"),
            ("test_", "test", _ORANGE, "s"),
        ]:
            if f"{prefix}score" in board:
                y = places - 0.28 * bool(prefix)
                axes.hlines(y, board[f"{prefix}low"], board[f"{prefix}high"], colour)
                axes.plot(board[f"{prefix}score"], y, marker, color=colour, ms=4, label=name)
        axes.set_yticks(places, board["model"])
        axes.set_xlabel(f"{metric}, with its 95% interval")
        figure.legend(loc="outside right upper")
        return finish()


def best_over_time(trials: list[Trial], metric: str) -> Markup:
    with _drawing(8, 3.2) as (figure, finish):
        axes = figure.subplots()
        end = max(trial.ended for trial in trials)
        for index, (family, best) in enumerate(best_trials(trials).items()):
            if family == BASELINE:
                axes.axhline(best.score, color=_GREY, linestyle=":", label=family)
                continue
            points = [
                (t.ended, t.score) for t in trials if t.family == family and t.status == "complete"
            ]
            times, scores = np.array(sorted(points)).T
            record = np.maximum.accumulate(scores)
            axes.step(
                *([*times, end], [*record, record[-1]]),
                where="post",
                marker=_MARKERS[index % len(_MARKERS)],
                markevery=np.flatnonzero(np.diff(record, prepend=-np.inf)).tolist(),
                ms=4,
                label=family,
            )
        axes.set(xlabel="seconds", ylabel=f"best {metric} so far", xlim=(0, None))
        figure.legend(loc="outside right upper")
        return finish()


def learning_curves(trials: list[Trial]) -> Markup | None:
    trials = [trial for trial in trials if trial.counts]
    families = [
        f for f in best_trials(trials) if any(t.family == f and t.curve[1:] for t in trials)
    ]
    if not families:
        return None
    across = min(len(families), _PANELS_ACROSS)
    down = -(-len(families) // across)
    with _drawing(max(3.5, 2 * across), 2.1 * down) as (figure, finish):
        for index, family in enumerate(families, start=1):
            axes = figure.add_subplot(down, across, index)
            own = [trial for trial in trials if trial.family == family]
            for trial in own:
                if trial.status == "complete":
                    axes.plot(
                        range(1, len(trial.curve) + 1), trial.curve, ".-", color=_BLUE, lw=0.7
                    )
                elif trial.curve[1:]:
                    axes.plot(range(1, len(trial.curve) + 1), trial.curve, color=_GREY, lw=0.5)
            stops = [(len(t.curve), t.score) for t in own if t.status == "pruned"]
            axes.plot(*np.reshape(stops, (-1, 2)).T, "x", color=_ORANGE, ms=4)
            axes.set_xticks(range(1, max(len(trial.curve) for trial in own) + 1))
            axes.set(title=family, xlabel="rung")
        return finish()


def f1_by_examples(categories: pd.DataFrame, model: str) -> Markup:
    with _drawing(6, 3) as (figure, finish):
        axes = figure.subplots()
        for level, own in categories[categories["support"] > 0].groupby("level"):
            # Thousands of rare labels share a few points, and each would take its room in the file.
            if len(own) > _MOST_POINTS:
                own = own.drop_duplicates(["examples", f"{model} f1"]).head(_MOST_POINTS)
            marker = _MARKERS[(level - 1) % len(_MARKERS)]
            axes.plot(
                own["examples"], own[f"{model} f1"], marker, ms=4, alpha=0.6, label=f"level {level}"
            )
        axes.set(xscale="log", xlabel="examples of the category", ylabel="F1", ylim=(-0.03, 1.03))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(lambda x, _: f"{x:g}" if f"{x:g}"[0] in "25" else "")
        figure.legend(loc="outside right upper")
        return finish()


def amount_curve(curve: pd.DataFrame, amount: str, chosen: float) -> Markup:
    """`amount` is "cut", "n" or "m"."""
    with _drawing(9 if "f1" in curve else 5, 2.9) as (figure, finish):
        panels = figure.subplots(1, 1 + ("f1" in curve), squeeze=False)[0]
        x = curve[amount]
        panels[0].errorbar(
            x,
            curve["gain"],
            curve["standard_error"],
            fmt="o-",
            color=_BLUE,
            ms=4,
            label="gain over random",
        )
        panels[0].plot(x, curve["faithfulness"], "--", color=_BLUE, lw=0.8, label="marked words")
        panels[0].plot(x, curve["random_faithfulness"], ":", color=_GREY, label="random words")
        panels[0].set_ylabel("p(only these) - p(without these)")
        for axes in panels[1:]:
            axes.plot(x, curve["f1"], "o-", color=_BLUE, ms=4, label="marked words")
            axes.plot(x, curve["random_f1"], ":", color=_GREY, label="random words")
            axes.set_ylabel("word F1 against people's marks")
        for axes in panels:
            axes.axvline(chosen, color=_ORANGE, lw=1)
            axes.set_xlabel(f"{amount} (chosen: {chosen:g})")
            axes.legend()
        return finish()


def expected_best(table: pd.DataFrame, metric: str) -> Markup:
    with _drawing(7, 3) as (figure, finish):
        axes = figure.subplots()
        for index, (family, own) in enumerate(table.groupby("family", sort=False)):
            marker = _MARKERS[index % len(_MARKERS)]
            axes.plot(own["trials"], own["expected_best"], marker=marker, ms=3, label=family)
        axes.set(xlabel="trials", ylabel=f"expected best validation {metric}")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        figure.legend(loc="outside right upper")
        return finish()
