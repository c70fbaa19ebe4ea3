"""Following a sweep, and saying at its end what won and where the files are."""

import os
from collections.abc import Callable
from typing import Any

from rich.console import Console

from taxotune.analysis.results import Results
from taxotune.analysis.status import Status, status_of
from taxotune.api.results import SweepResult
from taxotune.cli.views.figures import show_highlights
from taxotune.cli.views.progress import plain_table, showing_progress, status_view
from taxotune.inference.attribution import ATTENTION_IS_IDLE
from taxotune.tuning.sweep import Interrupted


def follow(run: Callable[[Callable[[Status], None]], SweepResult], console: Console) -> None:
    try:
        with showing_progress(console) as watch:
            results = run(watch)._results
    except Interrupted as interrupted:
        _conclude(interrupted.results, console)
        raise
    _conclude(results, console)


def _conclude(results: Results, console: Console) -> None:
    console.print(status_view(status_of(results.trials, results.progress, results.metric)))
    folder = str(results.sweep.folder).removeprefix(os.getcwd() + os.sep).partition("?")[0]
    if found := results.highlights:
        _show_examples(found, console)
    if "systems" in results.tables:
        _show_systems(results.tables["systems"], console)
    if results.shipped:
        console.print(f"\nWinner: {results.winner}", style="bold")
        console.print(*results.verdict(), sep="\n")
        console.print(f"\nModel    {folder}/model\nReport   {folder}/report.html")
        console.print(f"Configs  {folder}/best\nTrials   {folder}/trials.csv")
    if results.progress.state == "interrupted":
        console.print(f"\nInterrupted. To go on: taxotune resume {folder}")


def _show_examples(found: dict[str, Any], console: Console) -> None:
    method = found.get("method", "attention")
    amount = f"a cut of {found['cut']}" if found.get("cut") else f"n = {found['n']}"
    heading = f"bert-attention marks words at {amount}:"
    if method == "occlusion":
        heading = f"bert-attention: {ATTENTION_IS_IDLE}"
    console.print(f"\n{heading}", style="bold")
    show_highlights(found["examples"], console, by=method)


def _show_systems(systems: Any, console: Console) -> None:
    figures = ["accuracy", "precision", "recall", *systems.filter(regex="f1$").columns[:4]]
    table = plain_table(f"on {systems['rows'][0]} rows", *(n.removesuffix("_f1") for n in figures))
    for row in systems.to_dict("records"):
        table.add_row(row["system"], *(f"{row[name]:.3f}" for name in figures))
    console.print()
    console.print(table)
