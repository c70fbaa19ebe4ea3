"""Results for each level of the taxonomy."""

import pandas as pd

from taxotune.analysis.leaderboard import Leaderboard
from taxotune.metrics.predictions import Predictions
from taxotune.metrics.scores import Metric, summarise
from taxotune.storage.folder import Location

_LEVEL_FIGURES = ("micro_f1", "precision", "recall", "macro_f1", "weighted_f1", "accuracy")


def per_level(run: Location, rows: str = "validation") -> pd.DataFrame:
    """Each family's best model at each level, counted from 1, on the "validation" or "test" rows.

    `low` and `high` are the 95% interval of `micro_f1`.
    """
    return level_table(Leaderboard.open(run).on(rows))


def level_table(by_family: dict[str, Predictions]) -> pd.DataFrame:
    table = []
    for family, predictions in by_family.items():
        for level in range(1, len(predictions.taxonomy.levels) + 1):
            micro = predictions.estimate(Metric("micro_f1", level))
            macro = predictions.score(Metric("macro_f1", level))
            table.append((family, level, micro.value, macro, *micro.interval))
    return pd.DataFrame(table, columns=["family", "level", "micro_f1", "macro_f1", "low", "high"])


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
