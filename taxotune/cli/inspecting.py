"""The command that shows how a file is read."""

from typing import Annotated, Any

from typer import Option

import taxotune
from taxotune.cli.flags import (
    AsJson,
    File,
    show,
    with_data_flags,
)

TestFile = Annotated[
    str | None, Option(metavar="FILE", help="A labelled file that chooses nothing.")
]


@with_data_flags
def inspect(file: File, test: TestFile = None, as_json: AsJson = False, **options: Any) -> None:
    """Show how a file is read, and what in it would spoil a result."""
    from taxotune.cli.views.inspection import show_inspection

    show(taxotune.inspect(file, test=test, **options), show_inspection, as_json=as_json)
