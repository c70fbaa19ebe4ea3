"""Files on a local or mounted disk. A write is whole or absent, even after a power cut."""

import os
import shutil
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO

_PARTIAL = ".partial"


class Disk:
    def has(self, path: str) -> bool:
        return os.path.exists(path)

    def is_file(self, path: str) -> bool:
        return os.path.isfile(path)

    def sizes(self, path: str) -> dict[str, int]:
        sizes = {}
        for parent, _, names in os.walk(path, followlinks=True):
            for file in (Path(parent, name) for name in names if not name.endswith(_PARTIAL)):
                # A running sweep may have removed it since the listing.
                with suppress(FileNotFoundError):
                    sizes[file.relative_to(path).as_posix()] = file.stat().st_size
        return sizes

    def names(self, path: str) -> set[str]:
        found = os.listdir(path) if os.path.isdir(path) else []
        return {name for name in found if not name.endswith(_PARTIAL)}

    def read(self, path: str, most: int | None) -> bytes:
        with open(path, "rb") as file:
            return file.read(most)

    def write(self, path: str, content: IO[bytes], check: Callable[[], None]) -> None:
        """`check` runs as late as it can, and may stop the write by raising."""
        partial = Path(f"{path}.{uuid.uuid4().hex}{_PARTIAL}")
        partial.parent.mkdir(parents=True, exist_ok=True)
        try:
            with open(partial, "wb") as file:
                shutil.copyfileobj(content, file)
                file.flush()
                os.fsync(file.fileno())
            check()
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        _sync_folder(partial.parent)

    def copy(self, source: str, path: str, check: Callable[[], None]) -> None:
        with open(source, "rb") as file:
            self.write(path, file, check)

    def remove(self, path: str) -> None:
        with suppress(FileNotFoundError):
            (shutil.rmtree if os.path.isdir(path) else os.remove)(path)

    def remove_partial_files(self, path: str) -> None:
        for file in Path(path).rglob(f"*{_PARTIAL}"):
            file.unlink(missing_ok=True)


def _sync_folder(folder: Path) -> None:
    """So that renames reach the disk in their order. Some file systems cannot do this."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
