"""A benchmark's tables as files, and its summary as a page, Markdown and LaTeX."""

import pandas as pd

from taxotune.analysis.benchmark import ALL_SETS, BenchmarkResults
from taxotune.analysis.report import search_charts
from taxotune.analysis.report.text_tables import as_csv, as_latex, as_markdown
from taxotune.inference.pages import render
from taxotune.storage.folder import Folder


def write_summary(folder: Folder, results: BenchmarkResults) -> None:
    tables = results.tables
    files = {f"tables/{name}.csv": as_csv(one) for name, one in tables.items() if name != "results"}
    sections = readable_tables(results)
    drawn = [
        search_charts.expected_best(own, str(dataset), results.metrics[str(dataset)])
        for dataset, own in tables["expected_best"].groupby("dataset", sort=False)
        if own["trials"].max() > 1
    ]
    page = render("benchmark.html", "taxotune.analysis.report", sections=sections, charts=drawn)
    markdown = [f"## {title}\n\n{note}\n\n{as_markdown(table)}" for title, note, table in sections]
    latex = [f"% {title}. {note}\n{as_latex(table)}" for title, note, table in sections]
    texts = {
        "summary.html": page,
        "summary.md": "\n".join(markdown),
        "summary.tex": "\n".join(latex),
    }
    files |= {name: text.encode() for name, text in texts.items()}
    folder.write_all(files | {"results.csv": as_csv(tables["results"])})


def readable_tables(results: BenchmarkResults) -> list[tuple[str, str, pd.DataFrame]]:
    """Each with its title and a note, and every cell a string."""
    tables = results.tables
    ranks = tables["ranks"]
    families = ranks["family"].tolist()
    summary = tables["summary"]
    scores = _by_family(summary, "dataset", _with_spread(summary["mean"], summary["sd"]), families)
    scores.insert(scores.shape[1], "Mean rank", ranks["mean_rank"].map("{:.2f}".format), True)
    kinds = "; ".join(f"{n}: {results.rows[n]} {metric}" for n, metric in results.metrics.items())
    sections = [
        ("Scores", f"The mean over the seeds, and the standard deviation ({kinds}).", scores)
    ]

    leader = families[0]
    pairs = tables["differences"].query("against == @leader")
    if len(pairs):
        figures = pairs[["difference", "low", "high"]].values
        cells = ["{:+.3f} ({:+.3f} to {:+.3f})".format(*one) for one in figures]
        note = (
            "Paired on the same rows, with 95% intervals that allow for the rows and the seeds. "
            f"Under {ALL_SETS} the interval is over the data sets. One that holds 0 is a tie."
        )
        table = _by_family(pairs, "dataset", cells, families[1:])
        sections.append((f"Differences from {leader}", note, table))

    levels = tables["levels"]
    levels = levels[levels.groupby("dataset")["level"].transform("max") > 1]
    if len(levels):
        levels = levels.assign(column=levels["dataset"] + ", level " + levels["level"].astype(str))
        cells = _with_spread(levels["micro_f1"], levels["micro_f1_sd"])
        note = "Micro F1, as the mean over the seeds and the standard deviation."
        sections.append(("By level", note, _by_family(levels, "column", cells, families)))
    return sections


def _with_spread(means: pd.Series, spreads: pd.Series) -> list[str]:
    return [
        f"{mean:.3f}" if pd.isna(spread) else f"{mean:.3f} ± {spread:.3f}"
        for mean, spread in zip(means, spreads, strict=True)
    ]


def _by_family(
    table: pd.DataFrame, across: str, cells: list[str], families: list[str]
) -> pd.DataFrame:
    wide = table.assign(cell=cells).pivot(index="family", columns=across, values="cell")
    wide = wide.reindex(index=families, columns=table[across].unique()).fillna("–")
    wide.insert(0, "Family", families, allow_duplicates=True)
    return wide.reset_index(drop=True).rename_axis(columns=None)
