"""The score against the number of labelled rows, and where it is heading."""

from typing import Any

import pandas as pd
from markupsafe import Markup

from taxotune.analysis.report.charts import _BLUE, _ORANGE, _drawing


def learning_chart(curve: dict[str, Any], metric: str) -> Markup:
    points = pd.DataFrame(curve["points"])
    forecast = curve["forecast"]
    with _drawing(7, 3) as (figure, finish):
        axes = figure.subplots()
        axes.fill_between(points["rows"], points["low"], points["high"], color=_BLUE, alpha=0.15)
        axes.plot(points["rows"], points["score"], "o-", color=_BLUE, ms=4, label="measured")
        rows = forecast["rows"]
        score = forecast["score"]
        gain = forecast["gain"]
        last = points.iloc[-1]
        axes.plot([last["rows"], rows], [last["score"], score], "--", color=_ORANGE, lw=1)
        reach = [[gain - forecast["gain_low"]], [forecast["gain_high"] - gain]]
        axes.errorbar(rows, score, reach, fmt="s", color=_ORANGE, ms=4, label="forecast")
        axes.set(xscale="log", xlabel="training rows", ylabel=metric)
        ticks = [*points["rows"], rows]
        axes.set_xticks(ticks, [f"{tick:,}" for tick in ticks])
        axes.minorticks_off()
        figure.legend(loc="outside right upper")
        return finish()
