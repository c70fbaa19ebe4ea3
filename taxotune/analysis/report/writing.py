"""`report.html` and `tables/`."""

import pandas as pd

from taxotune.analysis.report import charts
from taxotune.analysis.report.abstention_chart import abstention_chart
from taxotune.analysis.report.learning_chart import learning_chart
from taxotune.analysis.report.text_tables import as_csv, as_latex, as_markdown
from taxotune.analysis.results import Results
from taxotune.analysis.status import status_of
from taxotune.inference.pages import cell_text, render

_MOST_BRANCHES = 40
_MOST_CATEGORIES = 1000


def write_report(results: Results) -> None:
    files = {f"tables/{name}.csv": as_csv(table) for name, table in results.tables.items()}
    if results.shipped:
        board = readable_leaderboard(results.tables["leaderboard"])
        files["tables/leaderboard.md"] = as_markdown(board).encode()
        files["tables/leaderboard.tex"] = as_latex(board).encode()
    results.sweep.put_results(files | {"report.html": _page(results).encode()})


def readable_leaderboard(board: pd.DataFrame) -> pd.DataFrame:
    def with_interval(prefix: str) -> list[str]:
        figures = board[[f"{prefix}score", f"{prefix}low", f"{prefix}high"]].values
        return [
            "–" if pd.isna(s) else f"{s:.3f} ({low:.3f} to {high:.3f})" for s, low, high in figures
        ]

    columns = {"Model": board["model"], "Validation (95% interval)": with_interval("")}
    if "test_score" in board:
        columns["Test (95% interval)"] = with_interval("test_")
    for title, name in {
        "Over baseline": "gain",
        "Against leader": "against_leader",
        "Seed spread": "seed_spread",
        "Trial seconds": "trial_seconds",
        "MB": "megabytes",
        "Texts a second": "texts_per_second",
        "Refitted": "refitted",
    }.items():
        columns[title] = [cell_text(value, name) for value in board[name]]
    return pd.DataFrame(columns)


def _page(results: Results) -> str:
    tables = results.tables
    trials = results.trials
    drawn: dict[str, str | None] = {}
    if results.shipped:
        drawn["leaderboard"] = charts.leaderboard(tables["leaderboard"], results.metric)
        drawn["examples"] = charts.f1_by_examples(tables["categories"], results.shipped.name)
        drawn["time"] = charts.best_over_time(trials, results.metric)
        drawn["curves"] = charts.learning_curves(trials)
        if results.learning_curve:
            drawn["learning"] = learning_chart(results.learning_curve, results.metric)
        if abstention := results.shipped.manifest.abstention:
            drawn["abstention"] = abstention_chart(abstention)
    if results.highlights:
        if "cut" in tables:
            drawn["cut"] = charts.amount_curve(tables["cut"], "cut", results.highlights["cut"])
        drawn["n"] = charts.amount_curve(tables["percentile"], "n", results.highlights["n"])
        drawn["m"] = charts.amount_curve(tables["top_words"], "m", results.highlights["m"])
    return render(
        "report.html",
        "taxotune.analysis.report",
        results=results,
        tables=tables,
        board=readable_leaderboard(tables["leaderboard"]) if results.shipped else None,
        charts=drawn,
        **(_excerpts(tables, results.shipped.name) if results.shipped else {}),
        data=results.sweep.data,
        status=status_of(trials, results.progress, results.metric),
    )


def _excerpts(tables: dict[str, pd.DataFrame], model: str) -> dict[str, pd.DataFrame]:
    """What the page shows of the tables that grow with the taxonomy."""
    branches = tables["branches"]
    if len(branches) > _MOST_BRANCHES:
        # A branch with one or two texts is at the bottom by chance.
        larger = branches[branches["support"] >= max(1, branches["support"].median())]
        branches = larger.nsmallest(_MOST_BRANCHES, model)
    categories = tables["categories"].nlargest(_MOST_CATEGORIES, "support").sort_index()
    return {"branches": branches, "categories": categories}
