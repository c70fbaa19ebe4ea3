"""The tables of a benchmark, from its finished sweeps."""

import math
from collections.abc import Mapping
from functools import cached_property
from itertools import permutations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from taxotune.analysis.by_level import level_table
from taxotune.analysis.by_trial import expected_best_table
from taxotune.analysis.leaderboard import Leaderboard, RankedModel
from taxotune.metrics.bootstrap import Estimate
from taxotune.storage.records import Trial
from taxotune.storage.sweep_folder import SweepFolder

ALL_SETS = "(all)"


class _Run(NamedTuple):
    dataset: str
    seed: int
    trials: list[Trial]
    leaderboard: Leaderboard


class BenchmarkResults:
    """What `benchmark` returns. `tables` has each CSV file of its folder, by name."""

    def __init__(self, folder: str, sweeps: Mapping[tuple[str, int], SweepFolder]) -> None:
        self.folder = folder
        self.metrics = {dataset: sweep.settings.metric for (dataset, _), sweep in sweeps.items()}
        self._runs: dict[str, list[_Run]] = {dataset: [] for dataset in self.metrics}
        for (dataset, seed), sweep in sweeps.items():
            trials = sweep.trials()
            self._runs[dataset].append(_Run(dataset, seed, trials, Leaderboard(sweep, trials)))
        self.rows = {dataset: _rows_of(runs) for dataset, runs in self._runs.items()}
        """By data set, whether its figures are on the "test" or the "validation" rows."""

    def __repr__(self) -> str:
        return self.tables["summary"].round(3).to_string(index=False)

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        runs = [run for own in self._runs.values() for run in own]
        results = pd.DataFrame(
            _result(run, model) for run in runs for model in run.leaderboard.by_name.values()
        )
        summary = self._summary(results)
        ranks = summary.groupby("family", sort=False).agg(
            mean_rank=("rank", "mean"), mean=("mean", "mean"), datasets=("rank", "size")
        )
        return {
            "results": results,
            "summary": summary,
            "ranks": ranks.sort_values(
                ["mean_rank", "mean"], ascending=[True, False]
            ).reset_index(),
            "differences": self._differences(),
            "levels": self._levels(runs),
            "expected_best": _expected_best(runs),
        }

    def _summary(self, results: pd.DataFrame) -> pd.DataFrame:
        rows = results["dataset"].map(self.rows)
        scores = results["test"].where(rows == "test", results["validation"]).astype(float)
        by_family = results.assign(rows=rows, score=scores).groupby(
            ["dataset", "family", "rows"], sort=False
        )
        summary = by_family["score"].agg(mean="mean", sd="std", seeds="size").reset_index()
        # Means that differ only by the order of their sums are a tie.
        summary["rank"] = summary["mean"].round(9).groupby(summary["dataset"]).rank(ascending=False)
        return summary

    def _differences(self) -> pd.DataFrame:
        table = []
        by_pair: dict[tuple[str, str], list[float]] = {}
        for dataset, runs in self._runs.items():
            paired: dict[tuple[str, str], list[Estimate]] = {}
            for run in runs:
                found = {
                    n: self._estimate(dataset, one) for n, one in run.leaderboard.by_name.items()
                }
                for first, second in permutations(found, 2):
                    paired.setdefault((first, second), []).append(found[first].minus(found[second]))
            for pair, by_seed in paired.items():
                mean, half = _over_seeds(by_seed)
                table.append((dataset, *pair, mean, mean - half, mean + half))
                by_pair.setdefault(pair, []).append(mean)
        for pair, by_set in by_pair.items():
            if len(by_set) > 1:
                mean = float(np.mean(by_set))
                half = _half_interval(by_set)
                table.append((ALL_SETS, *pair, mean, mean - half, mean + half))
        return pd.DataFrame(
            table, columns=["dataset", "family", "against", "difference", "low", "high"]
        )

    def _estimate(self, dataset: str, model: RankedModel) -> Estimate:
        return (
            model.test_score if self.rows[dataset] == "test" and model.test_score else model.score
        )

    def _levels(self, runs: list[_Run]) -> pd.DataFrame:
        table = pd.concat(
            level_table(run.leaderboard.on(self.rows[run.dataset])).assign(dataset=run.dataset)
            for run in runs
        )
        by_level = table.groupby(["dataset", "family", "level"], sort=False)
        return by_level.agg(
            micro_f1=("micro_f1", "mean"),
            micro_f1_sd=("micro_f1", "std"),
            macro_f1=("macro_f1", "mean"),
            macro_f1_sd=("macro_f1", "std"),
        ).reset_index()


def _rows_of(runs: list[_Run]) -> str:
    """Test rows, if every model was scored on them: a column must not mix the two."""
    models = [model for run in runs for model in run.leaderboard.by_name.values()]
    return "test" if all(model.test for model in models) else "validation"


def _result(run: _Run, model: RankedModel) -> dict[str, Any]:
    own = [trial for trial in run.trials if trial.family == model.name]
    return {
        "dataset": run.dataset,
        "family": model.name,
        "seed": run.seed,
        "validation": model.score.value,
        "test": model.test_score.value if model.test_score else np.nan,
        "trials": sum(trial.counts for trial in own),
        "seconds": sum(trial.seconds for trial in own),
        "predict_ms": 1000 * model.seconds_per_text or np.nan,
        "megabytes": model.size / 1e6,
    }


def _over_seeds(differences: list[Estimate]) -> tuple[float, float]:
    """The mean, and half its 95% interval, for both the choice of rows and of seeds.

    Every seed is scored on the same texts, so more seeds do not shrink the first part.
    """
    values = [one.value for one in differences]
    of_rows = np.mean([np.ptp(one.interval) / 2 for one in differences])
    return float(np.mean(values)), math.hypot(of_rows, _half_interval(values))


def _half_interval(values: list[float]) -> float:
    """Student's, of their mean."""
    count = len(values)
    if count < 2:
        return 0.0
    return float(stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / math.sqrt(count))


def _expected_best(runs: list[_Run]) -> pd.DataFrame:
    """The mean over the seeds, as far as all of them have trials."""
    table = pd.concat(expected_best_table(run.trials).assign(dataset=run.dataset) for run in runs)
    by_count = table.groupby(["dataset", "family", "trials"], sort=False)
    found = by_count.agg(
        expected_best=("expected_best", "mean"), sd=("sd", "mean"), seeds=("sd", "size")
    ).reset_index()
    most = found.groupby(["dataset", "family"])["seeds"].transform("max")
    return found[found["seeds"] == most].drop(columns="seeds").reset_index(drop=True)
