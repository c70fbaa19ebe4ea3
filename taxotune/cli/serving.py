"""The command that serves a model."""

import os
from typing import Annotated

from typer import Option

import taxotune
from taxotune.cli.flags import ModelDir


def serve(
    model: ModelDir,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="0.0.0.0 lets other machines in, with no password.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", help="0 takes any free port.")] = 8000,
    allow_host: Annotated[
        list[str] | None, Option(metavar="NAME", help="Answer to this name too, as behind a proxy.")
    ] = None,
) -> None:
    """Answer HTTP requests, and show a page on which to try a text."""
    status = 0
    try:
        taxotune.serve(model, host=host, port=port, allow_host=allow_host or ())
    except KeyboardInterrupt:
        status = 130
    # A thread may be deep in a long text. Python's own exit would abort the process under it.
    os._exit(status)
