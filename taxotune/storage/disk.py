"""Files on a local or mounted disk. A write is whole or absent, even after a power cut."""

import glob
import os
import re
import shutil
import stat
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

_PARTIAL = re.compile(r"\.[0-9a-f]{32}\.partial\Z")


class Disk:
    def has(self, path: str) -> bool:
        return os.path.exists(path)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def sizes(self, path: str) -> dict[str, int]:
        sizes = {}
        for parent, _, names in os.walk(path, followlinks=True):
            for file in (Path(parent, name) for name in names if not _PARTIAL.search(name)):
                # A running sweep may have removed it since the listing.
                with suppress(FileNotFoundError):
                    sizes[file.relative_to(path).as_posix()] = file.stat().st_size
        return sizes

    def names(self, path: str) -> set[str]:
        found = os.listdir(path) if os.path.isdir(path) else []
        return {name for name in found if not _PARTIAL.search(name)}

    def open(self, path: str) -> Any:
        return open(path, "rb")

    def read(self, path: str, most: int | None) -> bytes:
        with open(path, "rb") as file:
            return file.read(most)

    def write(self, path: str, content: IO[bytes], check: Callable[[], None]) -> None:
        """`check` runs as late as it can, and may stop the write by raising."""
        # Through a symbolic link, it is the link's target that is replaced.
        target = Path(os.path.realpath(path))
        partial = Path(f"{target}.{uuid.uuid4().hex}.partial")
        partial.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(partial, "wb") as file:
                _take_over_access(target, partial)
                shutil.copyfileobj(content, file)
                file.flush()
                os.fsync(file.fileno())
            check()
            partial.replace(target)
        finally:
            partial.unlink(missing_ok=True)
        _sync_folder(partial.parent)

    def copy(self, source: str, path: str, check: Callable[[], None]) -> None:
        with open(source, "rb") as file:
            self.write(path, file, check)

    def remove(self, path: str, check: Callable[[], None]) -> None:
        check()
        with suppress(FileNotFoundError):
            (shutil.rmtree if os.path.isdir(path) else os.remove)(path)

    remove_file = remove

    def remove_partial_files(self, path: str, name: str) -> None:
        pattern = f"{glob.escape(name)}.*" if name else "**/*"
        for file in Path(path).glob(f"{pattern}.partial"):
            if _PARTIAL.search(file.name):
                file.unlink(missing_ok=True)


def _take_over_access(old: Path, new: Path) -> None:
    """Before the first byte is written, so that a private file is never open to others."""
    try:
        before = old.stat()
    except FileNotFoundError:
        return
    # Only root may give a file away, and some file systems have neither owners nor modes.
    for owner in (-1, before.st_uid):
        with suppress(OSError):
            os.chown(new, owner, before.st_gid)
    with suppress(OSError):
        new.chmod(stat.S_IMODE(before.st_mode))


def _sync_folder(folder: Path) -> None:
    """So that renames reach the disk in their order. Some file systems cannot do this."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
