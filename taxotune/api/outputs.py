"""What each command's `--out` must not touch: its own inputs, and those of its sweep."""

import os
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from taxotune.errors import InputError
from taxotune.storage.claims import OutputFile, claimed_files
from taxotune.storage.folder import Location, folder_and_name
from taxotune.storage.sweep_folder import SweepFolder


def checked_kind(out: Location | None, kinds: Collection[str]) -> str:
    if out is None:
        return ""
    kind = Path(folder_and_name(out)[1]).suffix.lower()
    if kind not in kinds:
        raise InputError(f"--out {out} must end in {' or '.join(kinds)}.")
    return kind


@contextmanager
def claimed_output(
    command: str,
    out: Location | None,
    model: Location | None,
    sources: Sequence[object],
    options: Mapping[str, Any],
    *,
    force: bool,
) -> Iterator[OutputFile | None]:
    """For a command that runs `model`, if any, on `sources`. In Python, `out` may be left out."""
    if out is None:
        yield None
        return
    sweep = None if model is None else SweepFolder.around(model)
    named = [model, *sources, options.get("hierarchy"), options.get("label_map")]
    inputs = [one for one in named if isinstance(one, str | os.PathLike)]
    inputs += sweep.inputs() if sweep else []
    with claimed_files(command, [out], inputs, force=force) as (file,):
        yield file
