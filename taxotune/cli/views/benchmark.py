"""A benchmark's progress and summary, for a terminal."""

from collections.abc import Callable

from rich.console import Console

from taxotune.analysis.benchmark import BenchmarkResults
from taxotune.analysis.report.benchmark_summary import readable_tables
from taxotune.analysis.status import Status
from taxotune.cli.views.progress import headline, plain_table

_SECONDS_BETWEEN_LINES = 30


def progress_lines(console: Console) -> Callable[[str, int, Status], None]:
    last_line: dict[tuple[str, int], float] = {}
    told: set[tuple[str, str]] = set()

    def watch(dataset: str, seed: int, status: Status) -> None:
        if (
            status.elapsed - last_line.get((dataset, seed), -_SECONDS_BETWEEN_LINES)
            >= _SECONDS_BETWEEN_LINES
        ):
            last_line[dataset, seed] = status.elapsed
            console.print(f"{dataset}, seed {seed}. {headline(status)}")
        for note in status.notes:
            if (dataset, note) not in told:
                told.add((dataset, note))
                console.print(f"  {note}")

    return watch


def show_benchmark(results: BenchmarkResults, console: Console) -> None:
    for title, note, frame in readable_tables(results):
        table = plain_table(*frame.columns)
        for row in frame.values:
            table.add_row(*row)
        console.print(f"\n{title}", style="bold")
        console.print(note, table, sep="\n")
    console.print()
