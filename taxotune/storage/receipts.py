"""Which files taxotune wrote for this user, by their digests.

A file whose cells were corrected by hand looks like any other output. Only its digest tells.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from platformdirs import user_state_path


def keep(place: str, command: str, digests: list[str]) -> None:
    # Without a receipt nothing is lost: replacing that file then takes --force.
    with suppress(OSError):
        receipt = _receipt(place, command)
        receipt.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        receipt.write_text("\n".join(digests))


def digests(place: str, command: str) -> list[str]:
    try:
        return _receipt(place, command).read_text().split()
    except OSError:
        return []


def _receipt(place: str, command: str) -> Path:
    name = hashlib.sha256(os.fsencode(f"{command} {place}")).hexdigest()
    return user_state_path("taxotune") / "outputs" / name
