"""Commands that score models and predictions."""

from typing import Annotated, Any

from typer import Argument, Exit, Option

import taxotune
from taxotune.cli.flags import (
    AsJson,
    File,
    IncludeSeen,
    ModelDir,
    Precision,
    TrainedOn,
    show,
    with_data_flags,
)


@with_data_flags
def evaluate(
    model: ModelDir,
    file: File,
    precision: Precision = None,
    trained_on: TrainedOn = None,
    include_seen: IncludeSeen = False,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Score a model on a labelled file."""
    from taxotune.cli.views.figures import show_scores

    found = taxotune.evaluate(
        model,
        file,
        precision=precision,
        trained_on=trained_on,
        include_seen=include_seen,
        **options,
    )
    show(found, show_scores, as_json=as_json)


@with_data_flags
def score(
    gold: Annotated[str, Argument(metavar="GOLD", help="A labelled file, or GermEval answers.")],
    answers: Annotated[str, Argument(metavar="ANSWERS", help="JSON Lines, or GermEval answers.")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Score any system's predictions."""
    from taxotune.cli.views.figures import show_scores

    show(taxotune.score(gold, answers, **options), show_scores, as_json=as_json)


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
    from taxotune.cli.views.comparison import show_comparison

    try:
        found = taxotune.compare(
            model_a,
            model_b,
            file,
            metric=metric,
            precision=precision,
            fail_if_worse=fail_if_worse,
            trained_on=trained_on,
            include_seen=include_seen,
            **options,
        )
    except taxotune.WorseModel as error:
        show(error.comparison, show_comparison, as_json=as_json)
        raise Exit(1) from None
    show(found, show_comparison, as_json=as_json)
