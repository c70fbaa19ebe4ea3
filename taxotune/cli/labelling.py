"""Commands that make the labelled data better."""

from typing import Annotated, Any

from typer import Argument, Option

import taxotune
from taxotune.cli.flags import (
    CsvOut,
    Dir,
    Encoders,
    Force,
    console,
    say,
    with_data_flags,
)


def audit(
    folder: Dir,
    out: CsvOut,
    budget: Annotated[
        str | None,
        Option(
            metavar="TIME",
            help="For rows that the sweep never held out. Default: the sweep's time, 3m to 30m.",
        ),
    ] = None,
    force: Force = False,
) -> None:
    """Rank the training rows by how likely their labels are wrong."""
    from taxotune.api.labelling import audit_files
    from taxotune.cli.views.labelling import show_audit
    from taxotune.storage.sweep_folder import SweepFolder

    found = taxotune.audit(folder, out, budget=budget, force=force)
    show_audit(found, console())
    say(f"Wrote {', '.join(audit_files(SweepFolder.open(folder), out).values())}")


@with_data_flags
def suggest(
    places: Annotated[
        list[str], Argument(metavar="[MODEL] FILE", help="Without a model, it picks a first batch.")
    ],
    count: Annotated[int, Option(metavar="N", help="How many rows to pick.")],
    out: CsvOut,
    labelled: Annotated[
        list[str] | None, Option(metavar="FILE|DIR", help="More texts, or a sweep's, to skip.")
    ] = None,
    encoder: Encoders = None,
    force: Force = False,
    **options: Any,
) -> None:
    """Pick the rows of a file that are most worth labelling."""
    if len(places) > 2:
        raise taxotune.InputError("suggest takes a file of texts, with at most a model before it.")
    model, file = places if places[1:] else (None, places[0])
    picked = taxotune.suggest(
        model,
        file,
        out,
        count=count,
        labelled=labelled,
        encoder=encoder or (),
        force=force,
        **options,
    )
    say(f"Wrote {len(picked):,} rows to {out}. Label them, and add them to the training data.")
