"""A sweep's models as tables. Figures are on the validation rows unless a column says test."""

from typing import Any

import numpy as np
import pandas as pd

from taxotune.analysis.leaderboard import Leaderboard
from taxotune.metrics.scores import Metric
from taxotune.storage.records import BASELINE

_RANKINGS = ("precision@1", "precision@5", "recall@5", "ndcg@5")


def leaderboard_table(leaderboard: Leaderboard) -> pd.DataFrame:
    ranked = list(leaderboard.by_name.values())
    baseline = leaderboard.by_name.get(BASELINE)
    rows = []
    for one in ranked:
        tied = one.score.ties_with(ranked[0].score)
        row: dict[str, Any] = {"model": one.name, "score": one.score.value}
        row["low"], row["high"] = one.score.interval
        row["gain"] = one.score.value - baseline.score.value if baseline else None
        row["against_leader"] = "leader" if one is ranked[0] else "tie" if tied else "behind"
        if one.test_score:
            row["test_score"] = one.test_score.value
            row["test_low"], row["test_high"] = one.test_score.interval
        seeds = one.finalize_records[0].seed_scores if len(one.finalize_records) == 1 else []
        rows.append(
            row
            | {
                "seed_spread": np.ptp([one.score.value, *seeds]) if seeds else None,
                "trial_seconds": sum(trial.seconds for trial in one.trials),
                "megabytes": one.size / 1e6,
                "texts_per_second": 1 / one.seconds_per_text if one.seconds_per_text else None,
                "refitted": all(member.is_refitted for member in one.manifest.members),
                "shipped": one is leaderboard.shipped,
            }
        )
    return pd.DataFrame(rows)


def ranking(leaderboard: Leaderboard) -> pd.DataFrame:
    """The metrics of each model's likeliest path ends, with their intervals."""
    rows = []
    for name, one in leaderboard.by_name.items():
        for source, predictions in {"validation": one.validation, "test": one.test}.items():
            if predictions is not None:
                found = {metric: predictions.estimate(Metric.parse(metric)) for metric in _RANKINGS}
                rows += [(name, source, m, e.value, *e.interval) for m, e in found.items()]
    return pd.DataFrame(rows, columns=["model", "rows", "metric", "score", "low", "high"])
