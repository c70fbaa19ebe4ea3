"""The report's account of the search."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import pandas as pd

from taxotune.analysis.by_trial import measured_trials, trial_table, undominated
from taxotune.analysis.report import search_charts
from taxotune.analysis.report.drawing import Chart
from taxotune.analysis.report.sections import Section
from taxotune.analysis.results import Results
from taxotune.datasets.formats.table import counted
from taxotune.storage.records import Trial, best_trials

_MOST_ROWS = 100
_FEWEST_TRIALS_FOR_A_CHART = 4
# Each takes a twentieth of a second of the sweep's budget.
_MOST_PARAMETER_CHARTS = 24
_MATTERS = 0.05
_OVERVIEW = ["trial", "family", "status", "score", "rungs", "seconds", "predict_ms", "megabytes"]


def search_view(results: Results) -> Iterator[Section]:
    searched = [trial for trial in results.trials if not trial.is_baseline]
    if not searched:
        yield Section("trials", "Trials", "No trial has started yet.")
        return
    winners = {trial.trial for trial in results.shipped.trials} if results.shipped else set()
    table = trial_table(searched)
    complete = table[table["status"] == "complete"]
    charts = []
    if len(complete):
        baseline = next(
            (t.score for t in best_trials(results.trials).values() if t.is_baseline), None
        )
        charts.append(search_charts.score_by_time(complete, winners, baseline, results.metric))
    measured = [trial for trial in measured_trials(results.sweep) if trial.seconds_per_text]
    front = undominated(measured)
    if measured:
        on_front = [trial.trial for trial in front]
        charts += [
            search_charts.score_by_cost(
                trial_table(measured), on_front, winners, cost, results.metric
            )
            for cost in ("predict_ms", "megabytes")
        ]
    note = "Validation scores of the trials that ran to their end."
    if len(complete) > search_charts.MOST_POINTS:
        note += f" A chart shows about {search_charts.MOST_POINTS} of them, evenly by score."
    yield Section("course", "The search", note, charts=charts)
    columns = _OVERVIEW + ["error"] * bool(table["error"].any())
    note = "A pruned trial's score is of an earlier rung, and does not compare with the others."
    yield _listed("trials", "Trials", note, table[columns], winners)
    if front:
        note = (
            "No other trial is as good, as quick and as small as one of these. A family's best has "
            "the time and size of its finished model."
        )
        columns = ["trial", "family", "score", "predict_ms", "megabytes", "status"]
        yield _listed("pareto", "The Pareto front", note, trial_table(front)[columns], winners)
    mattered = results.tables["importances"].query("importance >= @_MATTERS")
    if len(mattered):
        note = (
            "The share of the variance in the trials' ranks that a parameter explains alone, where "
            f"it is at least {_MATTERS:.0%}. The search moves parameters together, so it is a hint."
        )
        yield Section("importances", "Which parameters mattered", note, mattered)
    yield from _families(results, searched, winners)


def _listed(name: str, title: str, note: str, table: pd.DataFrame, winners: set[int]) -> Section:
    """The shipped trials first, and then the best."""
    ranked = table.assign(ships=table["trial"].isin(winners), ended=table["status"] == "complete")
    ranked = ranked.sort_values(["ships", "ended", "score"], ascending=False).head(_MOST_ROWS)
    ranked["status"] = ranked["status"].mask(ranked["ships"], "shipped")
    if len(table) > _MOST_ROWS:
        note += f" These are the best {_MOST_ROWS} of {len(table):,}; trials.csv has all."
    return Section(name, title, note, ranked[table.columns], marked=range(ranked["ships"].sum()))


def _families(results: Results, searched: list[Trial], winners: set[int]) -> Iterator[Section]:
    """Those that ship come first, and get the charts."""
    shipping = [family for family, best in best_trials(searched).items() if best.trial in winners]
    ranges = results.sweep.ranges()
    charts_left = _MOST_PARAMETER_CHARTS
    for number, family in enumerate(dict.fromkeys([*shipping, *best_trials(searched)])):
        own = [trial for trial in searched if trial.family == family and trial.counts]
        table = trial_table(own)
        params = table.iloc[:, table.columns.get_loc("error") + 1 :].map(
            _written, na_action="ignore"
        )
        varied = [name for name in params if params[name].nunique() > 1]
        drawn = varied if len(own) >= _FEWEST_TRIALS_FOR_A_CHART else []
        note = "The parameters that differ between its trials."
        if len(drawn) > charts_left:
            note += " To keep the report quick to write, not all of them are drawn."
        drawn = drawn[:charts_left]
        charts_left -= len(drawn)
        charts = _rungs(family, own, results.metric) if drawn else []
        for name in drawn:
            log = ranges.get(family, {}).get(name, {}).get("log", False)
            charts.append(
                search_charts.score_by_parameter(table, name, winners, results.metric, log=log)
            )
        shown = pd.concat([table[["trial", "status", "score"]], params[varied]], axis=1)
        title = f"{family}: {counted(len(own), 'trial')}"
        section = _listed(f"family-{number}", title, note, shown, winners)
        yield replace(section, charts=charts, is_folded=number > 0)


def _rungs(family: str, own: list[Trial], metric: str) -> list[Chart]:
    step = 1 + (len(own) - 1) // search_charts.MOST_POINTS
    curves: list[tuple[str, list[float]]] = [(trial.status, trial.curve) for trial in own[::step]]
    return [search_charts.rungs(family, curves, metric)] if any(c[1:] for _, c in curves) else []


def _written(value: Any) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)
