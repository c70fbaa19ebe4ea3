"""Commands that read a sweep's results."""

from typing import Annotated

from typer import Option

import taxotune
from taxotune.cli.flags import AsJson, Dir, console, show


def status(folder: Dir) -> None:
    """Show a sweep's progress and leaders, also while it runs."""
    from taxotune.cli.views.progress import status_view

    found = taxotune.status(folder)
    console().print(*found.notes, status_view(found), sep="\n")


def report(folder: Dir) -> None:
    """Write the tables and the report anew, from what is stored."""
    result = taxotune.report(folder)
    print(f"{result}\nWrote {result.folder}/report.html and tables/")


def best(
    folder: Dir,
    family: Annotated[
        str | None, Option(metavar="NAME", help="Default: the shipped model.")
    ] = None,
    max_predict_time: Annotated[
        str | None, Option(metavar="TIME", help="The best trial this quick, as 1ms.")
    ] = None,
    max_size: Annotated[
        str | None, Option(metavar="SIZE", help="The best trial this small, as 50MB.")
    ] = None,
) -> None:
    """Print the shipped model's config, ready for `train`."""
    config = taxotune.best(
        folder, family=family, max_predict_time=max_predict_time, max_size=max_size
    )
    print(config, end="")


def percentile(folder: Dir, as_json: AsJson = False) -> None:
    """Show how the attention percentile n was chosen, measuring it if need be."""
    from taxotune.cli.views.figures import show_percentile

    show(taxotune.percentile(folder), show_percentile, as_json=as_json)
