"""A sweep's `report.html` and `tables/`."""

from dataclasses import replace

from taxotune.analysis.report import first_screen
from taxotune.analysis.report.errors_view import errors_view
from taxotune.analysis.report.models_view import models_view, readable_leaderboard
from taxotune.analysis.report.page import Page
from taxotune.analysis.report.search_view import search_view
from taxotune.analysis.report.text_tables import as_csv, as_latex, as_markdown
from taxotune.analysis.report.words_view import words_view
from taxotune.analysis.results import Results
from taxotune.analysis.status import status_of
from taxotune.datasets.formats.table import counted
from taxotune.inference.attribution import Amount
from taxotune.inference.highlight_page import highlights

_UNFINISHED = {
    "running": "This sweep is still running. The report shows what there is so far.",
    "interrupted": "This sweep was interrupted. The report shows what there is so far.",
}


def write_report(results: Results) -> None:
    files = {f"tables/{name}.csv": as_csv(table) for name, table in results.tables.items()}
    if results.shipped:
        board = readable_leaderboard(results.tables["leaderboard"])
        files["tables/leaderboard.md"] = as_markdown(board).encode()
        files["tables/leaderboard.tex"] = as_latex(board).encode()
    results.sweep.put_results(files | {"report.html": _page(results).html()})


def _page(results: Results) -> Page:
    data = results.sweep.data
    status = status_of(results.trials, results.progress, results.metric)
    levels = " + ".join(f"{len(level):,}" for level in data.task.taxonomy.levels)
    kind = "one path a text" if data.task.single_path else "any number a text"
    search = f"{counted(status.trials_done, 'trial')} in {status.elapsed:,.0f} s"
    page = Page(
        about=f"{len(data.rows):,} texts and {levels} labels, {kind}. "
        f"{'; '.join(filter(None, [search, status.gpu_use]))}.",
        first_screen=None,
        warnings=[_UNFINISHED[status.state]] if status.state in _UNFINISHED else [],
        notes=[note for note in status.notes if note not in data.provenance_notes],
        views={"search": list(search_view(results))},
    )
    if not results.shipped:
        return replace(page, warnings=page.warnings + results.verdict())
    page = replace(
        page,
        first_screen=first_screen.of_sweep(results),
        warnings=page.warnings + data.provenance_notes,
        errors=errors_view(results.errors, data.task),
        all_errors="tables/errors.csv has every wrong text, whole.",
        views={"models": list(models_view(results))} | page.views,
    )
    if study := results.highlights:
        amount = Amount(study["n"], study["m"], study.get("cut"))
        shown = highlights(study["examples"], amount, study["top_terms"])
        page = replace(
            page, views=page.views | {"words": list(words_view(study))}, highlights=shown
        )
    return page
