"""The command that compares families over several data sets and seeds."""

from typing import Annotated

from typer import Argument, Option

import taxotune
from taxotune.cli.flags import console, say


def benchmark(
    suite: Annotated[str, Argument(metavar="SUITE.yaml", help="Data sets, and sweep settings.")],
    out: Annotated[str, Option(metavar="DIR", help="A new folder, or one to go on with.")],
) -> None:
    """Compare families over several data sets and seeds."""
    from taxotune.cli.views.benchmark import progress_lines, show_benchmark

    try:
        results = taxotune.benchmark(suite, out, on_progress=progress_lines(console()))
    except KeyboardInterrupt:
        say("Interrupted. To go on, run the same command again.")
        raise
    show_benchmark(results, console())
    say(f"Wrote results.csv, summary.html, summary.md, summary.tex and tables/ to {out}")
