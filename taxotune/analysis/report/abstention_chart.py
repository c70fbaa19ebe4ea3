"""What abstaining buys, and whether the probabilities mean what they say."""

from markupsafe import Markup

from taxotune.analysis.report.charts import _BLUE, _GREY, _ORANGE, _drawing
from taxotune.metrics.abstention import Abstention
from taxotune.metrics.confidence import calibration_error, curve, reliability

_MOST_POINTS = 400
# The share right among fewer rows than this jumps about, and would set the scale.
_FEWEST_ROWS = 10


def abstention_chart(abstention: Abstention) -> Markup:
    sure, right = abstention.whole
    with _drawing(9, 3.2) as (figure, finish):
        trade, calibration = figure.subplots(1, 2, width_ratios=[3, 2])
        _, count, share = curve(sure, right)
        shown = (count >= min(_FEWEST_ROWS, len(sure))).nonzero()[0]
        shown = shown[:: -(1 + len(shown) // _MOST_POINTS)]
        trade.plot(count[shown] / len(sure), share[shown], color=_BLUE)
        asked = {(x, y): f"P = {precision}" for precision, x, y in abstention.table() if y}
        for point, name in asked.items():
            trade.plot(*point, "o", color=_ORANGE, ms=5)
            trade.annotate(name, point, xytext=(-5, -11), textcoords="offset points", ha="right")
        trade.set(xlim=(0, 1.02), xlabel="coverage: share of rows accepted")
        trade.set(ylabel="precision: share of those that are right")
        trade.margins(y=0.1)

        counts, said, seen = reliability(sure, right)
        calibration.plot([0, 1], [0, 1], ":", color=_GREY)
        calibration.scatter(said, seen, 8 + 300 * counts / len(sure), color=_BLUE, clip_on=False)
        calibration.set(xlim=(0, 1), ylim=(0, 1), xlabel="probability given", ylabel="share right")
        calibration.text(0.04, 0.92, f"calibration error {calibration_error(sure, right):.3f}")
        return finish()
