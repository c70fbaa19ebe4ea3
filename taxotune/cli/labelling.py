"""Commands that look at the data, and make it better."""

from typing import Annotated, Any

from typer import Argument, Exit, Option

import taxotune
from taxotune.cli.flags import (
    AsJson,
    Command,
    Dir,
    File,
    Force,
    IncludeSeen,
    ModelDir,
    Precision,
    TrainedOn,
    console,
    say,
    show,
    with_data_flags,
)

TestFile = Annotated[
    str | None, Option(metavar="FILE", help="A labelled file that chooses nothing.")
]
CsvOut = Annotated[str, Option(metavar="FILE", help="A .csv file.")]


@with_data_flags
def inspect(file: File, test: TestFile = None, as_json: AsJson = False, **options: Any) -> None:
    """Show how a file is read, and what in it would spoil a result."""
    from taxotune.cli.views.inspection import show_inspection

    show(taxotune.inspect(file, test=test, **options), show_inspection, as_json=as_json)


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
    model: ModelDir,
    file: File,
    count: Annotated[int, Option(metavar="N", help="How many rows to pick.")],
    out: CsvOut,
    labelled: Annotated[
        list[str] | None, Option(metavar="FILE|DIR", help="More texts, or a sweep's, to skip.")
    ] = None,
    force: Force = False,
    **options: Any,
) -> None:
    """Pick the rows of a file that are most worth labelling."""
    picked = taxotune.suggest(
        model, file, out, count=count, labelled=labelled, force=force, **options
    )
    say(f"Wrote {len(picked):,} rows to {out}. Label them, and add them to the training data.")


@with_data_flags
def compare(
    model_a: Annotated[str, Argument(metavar="MODEL_A", help="The model in use.")],
    model_b: Annotated[str, Argument(metavar="MODEL_B", help="The model that may replace it.")],
    file: File,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="As for sweep. Default: micro_f1.")
    ] = None,
    precision: Precision = None,
    trained_on: TrainedOn = None,
    include_seen: IncludeSeen = False,
    fail_if_worse: Annotated[
        bool, Option("--fail-if-worse", help="Exit with 1 if B is worse beyond noise.")
    ] = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Compare two models on one labelled file."""
    from taxotune.cli.views.labelling import show_comparison

    found = taxotune.compare(
        model_a,
        model_b,
        file,
        metric=metric,
        precision=precision,
        trained_on=trained_on,
        include_seen=include_seen,
        **options,
    )
    show(found, show_comparison, as_json=as_json)
    if fail_if_worse and found["verdict"] == "worse":
        raise Exit(1)


COMMANDS: list[Command] = [inspect, audit, suggest, compare]
