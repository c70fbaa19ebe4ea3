"""Commands that make a model fit for production."""

from typing import Annotated, Any

from typer import Option

import taxotune
from taxotune.cli.flags import (
    AsJson,
    Dir,
    ModelDir,
    say,
    show,
    with_data_flags,
)

NewModel = Annotated[str, Option(metavar="DIR", help="A new folder for the model.")]


@with_data_flags
def export(
    model: ModelDir,
    out: NewModel,
    float32: Annotated[bool, Option("--float32", help="Keep every digit: no int8.")] = False,
    check: Annotated[
        str | None, Option(metavar="FILE", help="Compare the two models on these texts.")
    ] = None,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Make a model that starts quickly and needs no torch."""
    from taxotune.cli.views.deploying import show_export

    figures = taxotune.export(model, out, float32=float32, check=check, **options)
    show(figures, show_export, as_json=as_json)
    if not as_json:
        say(f"Wrote the model to {out}")


@with_data_flags
def distill(
    folder: Dir,
    out: NewModel,
    max_predict_time: Annotated[str, Option(metavar="TIME", help="For one text, as 1ms.")],
    unlabelled: Annotated[
        str | None, Option(metavar="FILE", help="Texts without labels. Default: the sweep's.")
    ] = None,
    budget: Annotated[str, Option(metavar="TIME", help="The most that this may take.")] = "5m",
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Teach a quick model with the answers of a sweep's best."""
    from taxotune.cli.views.deploying import show_distilled

    figures = taxotune.distill(
        folder,
        out,
        max_predict_time=max_predict_time,
        unlabelled=unlabelled,
        budget=budget,
        **options,
    )
    show(figures, show_distilled, as_json=as_json)
    if not as_json:
        say(f"Wrote the model to {out}")
