"""The command that labels texts from a list of categories."""

from typing import Annotated, Any

from typer import Option

import taxotune
from taxotune.cli.flags import CsvOut, Encoders, File, Force, say, with_data_flags

_REPLIES_BETWEEN_LINES = 50


@with_data_flags
def label(
    file: File,
    descriptions: Annotated[
        str, Option(metavar="FILE", help="The columns label and description, or a list of labels.")
    ],
    out: CsvOut,
    labelled: Annotated[
        str | None, Option(metavar="FILE", help="Rows that people labelled. They guide the rest.")
    ] = None,
    multi_label: Annotated[
        bool, Option("--multi-label", help="A text may get several labels.")
    ] = False,
    encoder: Encoders = None,
    teacher: Annotated[
        str | None, Option(metavar="URL", help="An OpenAI-compatible server, which gets texts.")
    ] = None,
    teacher_model: Annotated[str | None, Option(metavar="NAME", help="The model to ask.")] = None,
    max_requests: Annotated[
        int | None, Option(metavar="N", help="For all runs to this --out. Default: 300.")
    ] = None,
    dry_run: Annotated[
        bool, Option("--dry-run", help="Count the requests and tokens, and send nothing.")
    ] = False,
    force: Force = False,
    **options: Any,
) -> None:
    """Label texts from the names of their categories, with or without a teacher."""
    found = taxotune.label(
        file,
        descriptions,
        out,
        labelled=labelled,
        multi_label=multi_label,
        encoder=encoder or (),
        teacher=teacher,
        teacher_model=teacher_model,
        max_requests=max_requests,
        dry_run=dry_run,
        force=force,
        on_reply=_show_progress,
        **options,
    )
    if teacher:
        verb = "This would send" if dry_run else "Sent"
        print(f"{verb} {found.requests:,} requests, with about {found.tokens:,} tokens in all.")
    if found.rows is None:
        return
    by = found.rows["labelled_by"]
    counts = ", ".join(f"{n:,} by {who}" for who, n in by[by != ""].value_counts().items())
    none = ((found.rows["label"] == "") & (by != "")).sum()
    say(f"Wrote {len(by):,} rows to {out}: {counts}. Those that fit no label: {none:,}.")
    if found.interval:
        low, high = found.interval
        print(
            f"On the {found.checked:,} rows that people checked, the machine-made labels have an "
            f"accuracy of {found.accuracy:.2f} (95% interval {low:.2f} to {high:.2f})."
        )
    elif found.check_file:
        print(
            "Nobody has checked these labels. To learn their accuracy, fill in the random rows of "
            f"{found.check_file}, with [] where no label fits, and run this again."
        )


def _show_progress(done: int, planned: int) -> None:
    if done % _REPLIES_BETWEEN_LINES == 0:
        print(f"The teacher has answered {done:,} of {planned:,}.", flush=True)
