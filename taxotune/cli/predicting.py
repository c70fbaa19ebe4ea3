"""Commands that use a model."""

from typing import Annotated, Any

from typer import Option

import taxotune
from taxotune.cli.flags import (
    File,
    Force,
    ModelDir,
    console,
    say,
    with_data_flags,
    with_predict_flags,
)


@with_predict_flags
def predict(
    model: ModelDir,
    file: File,
    out: Annotated[str, Option(metavar="FILE", help=".jsonl, .csv, or .txt for GermEval answers.")],
    force: Force = False,
    **options: Any,
) -> None:
    """Label every row of a file."""
    from taxotune.api.predicting import predict_to_file

    rows, accepted = predict_to_file(model, file, out, force=force, **options)
    say(f"Wrote {rows:,} predictions to {out}")
    if precision := options["precision"]:
        print(f"Accepted {accepted:,} of them at a precision of {precision:g}.")


@with_data_flags
def explain(
    model: ModelDir,
    file: File,
    out: Annotated[str, Option(metavar="FILE", help=".jsonl or .html.")],
    method: Annotated[
        str | None, Option(metavar="NAME", help="attention, self-attention, combined or occlusion.")
    ] = None,
    percentile: Annotated[
        float | None, Option(metavar="N", help="0 to 100. Default: as measured.")
    ] = None,
    top_words: Annotated[int | None, Option(metavar="M", help="For self-attention.")] = None,
    force: Force = False,
    **options: Any,
) -> None:
    """Mark the words behind each prediction."""
    from taxotune.cli.views.figures import show_highlights

    records = taxotune.explain(
        model,
        file,
        out,
        method=method,
        percentile=percentile,
        top_words=top_words,
        force=force,
        **options,
    )
    show_highlights(records, console())
    say(f"Wrote {len(records):,} explanations to {out}")
