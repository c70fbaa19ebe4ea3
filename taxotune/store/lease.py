"""One process at a time runs a sweep. Object stores have no locks, so it holds a lease."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from taxotune.errors import InputError
from taxotune.store.folder import Folder

_LEASE = "lease.json"
_RENEWAL_SECONDS = 5
_EXPIRY_SECONDS = 30
_SETTLING_SECONDS = 0.1


def holder(folder: Folder) -> dict[str, Any] | None:
    """The live process that runs the sweep in `folder`."""
    if not folder.has(_LEASE):
        return None
    lease = folder.read_json(_LEASE)
    if lease["host"] != socket.gethostname():
        return lease if time.time() - lease["renewed"] < _EXPIRY_SECONDS else None
    with suppress(psutil.NoSuchProcess):
        process = psutil.Process(lease["pid"])
        # A process that began after the last renewal has merely been given the same number.
        if (
            process.status() != psutil.STATUS_ZOMBIE
            and process.create_time() < lease["renewed"] + 1
        ):
            return lease
    return None


@contextmanager
def leased(folder: Folder) -> Iterator[None]:
    me = {"host": socket.gethostname(), "pid": os.getpid()}

    def renew() -> None:
        folder.write_json(_LEASE, me | {"renewed": time.time()})

    def keep_renewing() -> None:
        while not released.wait(_RENEWAL_SECONDS):
            # Storage that stays broken is reported by the sweep's own next write.
            with suppress(OSError):
                renew()

    if (other := holder(folder)) is None:
        renew()
        # Of two that ask at once, the later write stands, and the other finds that out here.
        time.sleep(_SETTLING_SECONDS)
        lease = folder.read_json(_LEASE)
        other = None if me.items() <= lease.items() else lease
    if other:
        raise InputError(
            f"The sweep in {folder} is being run by process {other['pid']} on {other['host']}. "
            "Wait for it, or stop it first."
        )
    released, renewer = threading.Event(), threading.Thread(target=keep_renewing, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        folder.remove(_LEASE)
