"""The report's comparison of the models."""

from collections.abc import Iterator

import pandas as pd

from taxotune.analysis.report import model_charts
from taxotune.analysis.report.sections import Section
from taxotune.analysis.results import Results
from taxotune.inference.pages import cell_text
from taxotune.metrics.abstention import Abstention
from taxotune.storage.records import BASELINE

_MOST_ROWS = 200


def models_view(results: Results) -> Iterator[Section]:
    shipped = results.shipped
    assert shipped is not None
    tables = results.tables
    board = tables["leaderboard"]
    yield Section(
        "leaderboard",
        "Leaderboard",
        f"The best of each family, by {results.metric}. The one to ship is marked. Two models tie "
        "when the 95% interval of their paired difference holds zero. Seed spread is the range "
        "over the seeds, where a seed matters and there was time.",
        readable_leaderboard(board),
        [
            model_charts.leaderboard(board, results.metric),
            model_charts.f1_by_examples(tables["categories"], shipped.name),
        ],
        marked=board.index[board["shipped"]].tolist(),
    )
    if "systems" in tables:
        yield from _systems(tables, results.metric)
    if shipped.manifest.abstention:
        yield abstention_section(shipped.manifest.abstention)
    yield _more_labels(results)
    is_deep = len(results.sweep.data.task.taxonomy.levels) > 1
    yield Section("levels", "By level" if is_deep else "Other metrics", table=tables["levels"])
    if "ranking" in tables:
        note = (
            "How well each text's likeliest labels, as predict --top-k gives them, match its own. "
            "Low and high are the ends of the 95% interval."
        )
        ranking = tables["ranking"]
        shown = ranking[ranking["model"].isin([shipped.name, BASELINE])]
        yield Section("ranking", "The likeliest labels", note, shown)
    if len(tables.get("frequencies", ())) > 1:
        note = (
            "The shipped model on the validation rows, by how many texts of the label it had "
            "trained on. Labels counts those that the validation rows have."
        )
        yield Section("frequencies", "By label frequency", note, tables["frequencies"])
    if is_deep:
        note = "Validation micro F1 over a top label and everything below it."
        yield _excerpt(
            "branches", "By top-level branch", note, tables["branches"].drop(columns="rows")
        )
    names = {f"{name} f1": name for name in results.leaderboard.by_name}
    by_category = tables["categories"][["category", "support", *names]].rename(columns=names)
    yield _excerpt("categories", "By category", "Each model's validation F1.", by_category)


def _excerpt(name: str, title: str, note: str, table: pd.DataFrame) -> Section:
    note += " Support counts texts, and a figure with little support is mostly noise."
    if len(table) > _MOST_ROWS:
        note += (
            f" These are the {_MOST_ROWS} with the most; tables/{name}.csv has all {len(table):,}."
        )
    return Section(f"by-{name}", title, note, table.nlargest(_MOST_ROWS, "support").sort_index())


def _systems(tables: dict[str, pd.DataFrame], metric: str) -> Iterator[Section]:
    systems = tables["systems"]
    note = (
        f"Each system's best config on the {systems['rows'][0]} rows, micro-averaged. Accuracy is "
        "the share of texts whose whole label set is right. The last two columns are validation "
        f"{metric}, as the system started and after the search."
    )
    yield Section("systems", "The systems compared", note, systems.drop(columns="rows"))
    for figure in ("f1", "precision", "recall"):
        names = {f"{name} {figure}": name for name in systems["system"]}
        table = tables["systems_by_category"][["category", "support", *names]].rename(columns=names)
        title = f"{figure.capitalize()} by top-level category"
        yield Section(f"systems-{figure}", title, table=table, is_folded=figure != "f1")


def abstention_section(abstention: Abstention) -> Section:
    rows = [
        (str(precision), f"{coverage:.1%}", "–" if right is None else f"{right:.1%}")
        for precision, coverage, right in abstention.table()
    ]
    return Section(
        "abstaining",
        "When to trust it",
        "With --precision P the model accepts only the rows that it is sure enough of, and leaves "
        "the rest to a person. A row is right when all its labels are. The figures are on "
        f"{len(abstention.right_levels):,} distinct validation rows, and hold for texts like "
        "these. One that fits none of the labels may still be accepted.",
        pd.DataFrame(rows, columns=["precision asked for", "rows accepted", "right among those"]),
        [model_charts.precision_by_coverage(abstention), model_charts.calibration(abstention)],
    )


def _more_labels(results: Results) -> Section:
    title = "Would more labels help?"
    curve = results.learning_curve
    if not curve:
        note = (
            "This sweep measured no learning curve. That takes 40 training rows, and a little "
            "time at the end of the sweep."
        )
        return Section("forecast", title, note)
    note = (
        f"{results.forecast} The curve is of the best {curve['family']} config, trained on parts "
        f"of the training rows and scored on {curve['judged_on']:,} validation rows. The band is "
        "the 95% interval. The forecast is for more rows like those that you have."
    )
    return Section(
        "forecast", title, note, charts=[model_charts.learning_curve(curve, results.metric)]
    )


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
