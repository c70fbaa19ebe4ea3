"""A folder on disk or in object storage, whose every write is atomic."""

import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import IO, Any

from pyarrow import fs

from taxotune.errors import InputError
from taxotune.store.files import Files

Location = str | os.PathLike[str]
FORMAT = 1
"""The version of the sweep, model and config formats that this release writes."""


class StorageError(OSError):
    """Nothing can be kept until the user mends the storage, so it is no fault of a trial."""


@cache
def _remote(uri: str) -> tuple[fs.FileSystem, str]:
    try:
        return fs.FileSystem.from_uri(uri)
    except (OSError, ValueError) as error:
        raise InputError(f"{uri} is no storage that can be opened here: {error}") from error


@dataclass(frozen=True)
class Folder:
    uri: str
    """An absolute path or a URI: the same place from any working directory."""
    inner: str = ""

    @classmethod
    def at(cls, location: Location) -> "Folder":
        given = os.fspath(location)
        return cls(given if "://" in given else str(Path(given).expanduser().absolute()))

    def __truediv__(self, name: str) -> "Folder":
        return Folder(self.uri, f"{self.inner}/{name}")

    def __str__(self) -> str:
        base, mark, options = self.uri.partition("?") if self.is_remote else (self.uri, "", "")
        return f"{base.rstrip('/')}{self.inner}{mark}{options}"

    @property
    def is_remote(self) -> bool:
        return "://" in self.uri

    @property
    def _system(self) -> fs.FileSystem:
        return _remote(self.uri)[0] if self.is_remote else fs.LocalFileSystem()

    def _path(self, name: str = "") -> str:
        root = _remote(self.uri)[1] if self.is_remote else Path(self.uri).as_posix()
        return f"{root.rstrip('/')}{self.inner}/{name}".rstrip("/")

    def has(self, name: str = "") -> bool:
        return self._system.get_file_info(self._path(name)).type != fs.FileType.NotFound

    def is_vacant(self) -> bool:
        is_file = self._system.get_file_info(self._path()).is_file
        return not is_file and not self.sizes()

    def sizes(self) -> dict[str, int]:
        """The bytes of every file below, by relative path."""
        everything = fs.FileSelector(self._path(), allow_not_found=True, recursive=True)
        return {
            info.path.removeprefix(f"{self._path()}/"): info.size
            for info in self._system.get_file_info(everything)
            if info.is_file and not info.path.endswith(".partial")
        }

    def names(self) -> list[str]:
        found = self._system.get_file_info(fs.FileSelector(self._path(), allow_not_found=True))
        return sorted(info.base_name for info in found if not info.path.endswith(".partial"))

    def read(self, name: str, most: int | None = None) -> bytes:
        with self._system.open_input_stream(self._path(name), compression=None) as stream:
            return stream.read(most)

    def read_json(self, name: str) -> Any:
        with self.reading(name):
            return json.loads(self.read(name))

    @contextmanager
    def reading(self, name: str) -> Iterator[None]:
        """Report whatever goes wrong in the block as damage to `name`."""
        try:
            yield
        except InputError:
            raise
        except Exception as error:
            cause = "missing" if isinstance(error, FileNotFoundError) else f"unreadable ({error!r})"
            raise InputError(
                f"{self} is damaged: {name} is {cause}. Restore it from a copy, or make it anew."
            ) from error

    def write(self, name: str, content: bytes | IO[bytes]) -> None:
        with self._replacing(name) as path, self._system.open_output_stream(path, None) as stream:
            if isinstance(content, bytes):
                stream.write(content)
            else:
                shutil.copyfileobj(content, stream)

    def write_all(self, files: Files) -> None:
        for name, content in files.items():
            self.write(name, content)

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value).encode())

    def copy_to(self, other: "Folder", names: Iterable[str]) -> None:
        """`other` is in the same storage."""
        for name in names:
            with other._replacing(name) as path:
                self._system.copy_file(self._path(name), path)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            is_file = self._system.get_file_info(self._path(name)).is_file
            (self._system.delete_file if is_file else self._system.delete_dir)(self._path(name))

    @contextmanager
    def _replacing(self, name: str) -> Iterator[str]:
        path = self._path(name)
        partial = f"{path}.{uuid.uuid4().hex}.partial"
        try:
            if self._system.type_name != "local":
                # Object stores show an object only once it is whole.
                yield path
                return
            self._system.create_dir(path.rpartition("/")[0])
            yield partial
            self._system.move(partial, path)
        except OSError as error:
            with suppress(OSError):
                self._system.delete_file(partial)
            cause = os.strerror(error.errno) if error.errno else str(error)
            raise StorageError(
                f"Cannot write to {self} ({cause}). Free some space, or check the access."
            ) from error


def check_format(version: object, what: str) -> None:
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{what} is damaged: its format version is {version!r}.")
    if version > FORMAT:
        raise InputError(
            f"{what} has format {version}, from a newer taxotune; this one reads up to "
            f"{FORMAT}. Upgrade taxotune to open it."
        )
