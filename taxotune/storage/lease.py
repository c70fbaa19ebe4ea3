"""One process at a time writes an output. Object stores have no locks, so it holds a lease."""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import psutil

from taxotune.errors import InputError
from taxotune.storage.folder import Folder, StorageError

LEASE = "lease.json"
_RENEWAL_SECONDS = 5
_EXPIRY_SECONDS = 30
_SETTLING_SECONDS = 0.1
# A holder goes on writing for this long after a look at its lease, so a successor waits as long.
_TRUSTED_SECONDS = 1.0


@dataclass(frozen=True)
class Lease:
    host: str
    pid: int
    renewed: float
    namespace: str | None = None
    """Where `pid` has its meaning. A container can share the name of its host."""
    token: str = ""

    @property
    def is_live(self) -> bool:
        if (self.host, self.namespace) != (socket.gethostname(), _namespace()):
            return time.time() - self.renewed < _EXPIRY_SECONDS
        with suppress(psutil.NoSuchProcess):
            process = psutil.Process(self.pid)
            # A process that began after the last renewal has merely been given the same number.
            return (
                process.status() != psutil.STATUS_ZOMBIE
                and process.create_time() < self.renewed + 1
            )
        return False


def is_held(folder: Folder) -> bool:
    lease = _read(folder, LEASE)
    return lease is not None and lease.is_live


@contextmanager
def leased(folder: Folder, name: str = LEASE, activity: str = "") -> Iterator[Folder]:
    """`folder` in a form that, in any process, refuses changes once the lease is lost."""
    mine = _take(folder, name, activity or f"The sweep in {folder} is being run")
    held = replace(folder, check=_StillHeld(folder, name, mine.token))
    released = threading.Event()

    def keep_renewing() -> None:
        while not released.wait(_RENEWAL_SECONDS):
            # Broken storage and a lost lease are reported by the holder's own next write.
            with suppress(OSError):
                held.write_json(name, asdict(replace(mine, renewed=time.time())))

    renewer = threading.Thread(target=keep_renewing, daemon=True)
    renewer.start()
    try:
        yield held
    finally:
        released.set()
        renewer.join()
        # A lost lease is another's to remove, and one that stays behind does no harm.
        with suppress(StorageError):
            held.remove_file(name)


def _take(folder: Folder, name: str, activity: str) -> Lease:
    mine = Lease(socket.gethostname(), os.getpid(), time.time(), _namespace(), uuid.uuid4().hex)
    standing = _read(folder, name)
    if standing is None or not standing.is_live:
        folder.write_json(name, asdict(mine))
        # Of two that ask at once, the later write stands, and the other finds that out here.
        time.sleep(_TRUSTED_SECONDS if standing else _SETTLING_SECONDS)
        standing = _read(folder, name)
    if standing is not None and standing != mine:
        raise InputError(
            f"{activity} by process {standing.pid} on {standing.host}. "
            f"Wait for it, or stop it first. If it was killed, try again in {_EXPIRY_SECONDS} s."
        )
    return mine


@dataclass
class _StillHeld:
    folder: Folder
    name: str
    token: str
    looked: float = 0.0

    def __call__(self) -> None:
        # By the wall clock, since the monotonic one stands still while a machine sleeps.
        now = time.time()
        if 0 <= now - self.looked < _TRUSTED_SECONDS:
            return
        lease = _read(self.folder, self.name)
        if lease is None or lease.token != self.token:
            raise StorageError(
                f"This run no longer holds {self.folder}: another took it over while "
                "this one was paused or cut off. This one stops, and writes nothing more."
            )
        self.looked = now


def _read(folder: Folder, name: str) -> Lease | None:
    return folder.read_if_whole(name, lambda content: Lease(**json.loads(content)))


def _namespace() -> str:
    """This start of this machine, and the process numbers that are seen from here."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return f"{boot} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return ""
