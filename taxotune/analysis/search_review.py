"""What the search itself shows: which parameters mattered, and where to look next."""

import math
from typing import Any

import numpy as np
import pandas as pd

from taxotune.storage.records import Trial, best_trials

_FEWEST_TRIALS = 12
_TRIALS_FOR_A_HINT = 6
_EDGE = 0.05
_BINS = 4

Ranges = dict[str, dict[str, dict[str, Any]]]
"""By family and parameter: `values`, or `low`, `high`, `log` and `limits`."""


def importances(trials: list[Trial]) -> pd.DataFrame:
    """The share of the variance in rank that each parameter explains alone (omega squared).

    Trials are ranked at the first rung, which all of them reach.
    """
    rows = []
    for family in best_trials(trials):
        own = [trial for trial in trials if trial.family == family and trial.counts]
        ranks = pd.Series([trial.curve[0] for trial in own]).rank()
        if len(own) < _FEWEST_TRIALS or not (total := ranks.var(ddof=0) * len(own)):
            continue
        for name, values in pd.DataFrame([trial.params for trial in own]).items():
            if pd.api.types.is_numeric_dtype(values) and values.nunique() > _BINS:
                values = pd.qcut(values, _BINS, labels=False, duplicates="drop")
            groups = values.nunique()
            if groups > 1:
                within = np.square(ranks - ranks.groupby(values).transform("mean")).sum()
                noise = within / (len(own) - groups)
                explained = (total - within - (groups - 1) * noise) / (total + noise)
                rows.append((family, name, max(0.0, explained), len(own)))
    table = pd.DataFrame(rows, columns=["family", "parameter", "importance", "trials"])
    return table.sort_values(["family", "importance"], ascending=[True, False], ignore_index=True)


def edge_hints(trials: list[Trial], ranges: Ranges, families: list[str]) -> list[str]:
    hints = []
    for family, best in best_trials(trials).items():
        tried = sum(trial.counts and trial.family == family for trial in trials)
        if family not in families or tried < _TRIALS_FOR_A_HINT:
            continue
        for name, interval in ranges.get(family, {}).items():
            if end := name in best.params and _edge(best.params[name], interval):
                hints.append(
                    f"The best {family} has {name} = {best.params[name]:.3g}, at the {end} end of "
                    f"{interval['low']:g} to {interval['high']:g}. Widen space.{family}.{name}."
                )
    return hints


def _edge(value: Any, interval: dict[str, Any]) -> str | None:
    # With only a few whole values, most of them lie at an edge.
    if "low" not in interval or interval["high"] - interval["low"] <= 2 * interval["whole"]:
        return None
    scale = math.log if interval["log"] else float
    low = scale(interval["low"])
    high = scale(interval["high"])
    position = (scale(value) - low) / (high - low)
    (least, most) = interval["limits"]
    if position <= _EDGE and interval["low"] > least:
        return "low"
    return "high" if position >= 1 - _EDGE and interval["high"] < (most or math.inf) else None
