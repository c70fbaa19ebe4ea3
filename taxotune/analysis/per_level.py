"""Results for each level of the taxonomy."""

import pandas as pd

from taxotune.analysis.leaderboard import Leaderboard
from taxotune.metrics.scores import summarise

_LEVEL_FIGURES = ("micro_f1", "precision", "recall", "macro_f1", "weighted_f1", "accuracy")


def levels(leaderboard: Leaderboard) -> pd.DataFrame:
    rows = []
    for name, one in leaderboard.by_name.items():
        for source, predictions in {"validation": one.validation, "test": one.test}.items():
            if predictions is not None:
                summary = summarise(predictions.gold, predictions.predicted, predictions.taxonomy)
                parts = [("all", summary), *enumerate(summary["levels"], start=1)]
                rows += [
                    {"model": name, "rows": source, "level": str(level)}
                    | {figure: figures[figure] for figure in _LEVEL_FIGURES}
                    for level, figures in parts[: 1 if len(parts) == 2 else None]
                ]
    return pd.DataFrame(rows)
