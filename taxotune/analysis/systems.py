"""Systems side by side, as papers print them: on the test rows or, without any, on validation."""

from typing import Any

import pandas as pd

from taxotune.analysis.leaderboard import Leaderboard
from taxotune.metrics.scores import summarise
from taxotune.storage.records import BASELINE, ENSEMBLE, Trial

_FIGURES = ("precision", "recall", "f1")


class Comparison:
    def __init__(self, leaderboard: Leaderboard, trials: list[Trial]) -> None:
        systems = [one for n, one in leaderboard.by_name.items() if n not in (BASELINE, ENSEMBLE)]
        # A sweep that was cut short has scored no test rows yet.
        self.rows = "test" if all(one.test for one in systems) else "validation"
        predictions = {one.name: getattr(one, self.rows) for one in systems}
        self._summaries = {
            n: summarise(j.gold, j.predicted, j.taxonomy) for n, j in predictions.items()
        }
        self._tuned = {one.name: one.score.value for one in systems}
        # Trials come by number, so each system's first is the last to be put here.
        self._first = {trial.family: trial for trial in reversed(trials)}

    def overall(self) -> pd.DataFrame:
        """Tables 6 and 7 of the GermEval overview, and micro F1 by level."""
        rows = []
        for name, found in self._summaries.items():
            row: dict[str, Any] = {"system": name, "rows": self.rows} | _micro(found, "")
            levels = found["levels"]
            if len(levels) > 1:
                row |= {"consistency": found["consistency"]} | _micro(levels[0], "level1_")
                row |= {f"level{n}_f1": one["micro_f1"] for n, one in enumerate(levels[1:], 2)}
            first = self._first[name]
            row["validation_at_start"] = first.score if first.status == "complete" else None
            rows.append(row | {"validation_tuned": self._tuned[name]})
        return pd.DataFrame(rows).sort_values("f1", ascending=False, ignore_index=True)

    def by_category(self) -> pd.DataFrame:
        """Table I of Luo et al., and Table 5 of the overview: the top level, and its averages."""
        table: dict[str, dict[str, Any]] = {}
        for name, found in self._summaries.items():
            top = [one for one in found["categories"] if len(one["label"]) == 1]
            lines = {one["label"][0]: one for one in top} | {
                f"({kind} average)": {f: found["levels"][0][f"{kind}_{f}"] for f in _FIGURES}
                | {"support": sum(one["support"] for one in top)}
                for kind in ("micro", "macro", "weighted")
            }
            for category, line in lines.items():
                row = table.setdefault(category, {"category": category, "support": line["support"]})
                row |= {f"{name} {figure}": line[figure] for figure in _FIGURES}
        return pd.DataFrame(table.values()).assign(rows=self.rows)


def _micro(found: dict[str, Any], prefix: str) -> dict[str, float]:
    figures = {figure: found[f"micro_{figure}"] for figure in _FIGURES}
    return {prefix + name: x for name, x in ({"accuracy": found["accuracy"]} | figures).items()}
