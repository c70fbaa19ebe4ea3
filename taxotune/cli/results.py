"""Commands that read a sweep's results."""

from typing import Annotated, Any

from typer import Argument, Option

import taxotune
from taxotune.cli.flags import AsJson, Dir, Force, TrainedOn, console, show, with_data_flags


def status(folder: Dir) -> None:
    """Show a sweep's progress and leaders, also while it runs."""
    from taxotune.cli.views.progress import status_view

    found = taxotune.status(folder)
    console().print(*found.notes, status_view(found), sep="\n")


@with_data_flags
def report(
    folder: Annotated[str, Argument(metavar="DIR", help="A sweep's folder, or a model.")],
    data: Annotated[
        str | None, Option(metavar="FILE", help="For a model: labelled texts to find errors on.")
    ] = None,
    out: Annotated[
        str | None, Option(metavar="FILE", help="For a model. Default: MODEL-report.html.")
    ] = None,
    trained_on: TrainedOn = None,
    force: Force = False,
    **options: Any,
) -> None:
    """Write the report of a sweep anew, or one of a model."""
    result = taxotune.report(folder, data, out, trained_on=trained_on, force=force, **options)
    if isinstance(result, str):
        print(f"Wrote {result}")
    else:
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
