"""A folder on disk or in object storage, whose every write is atomic."""

import hashlib
import io
import json
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, TypeVar
from urllib.parse import unquote, urlsplit

from taxotune.errors import KEY_IN_A_URI, InputError, Note, ShownToUsers, without_keys
from taxotune.storage.disk import Disk
from taxotune.storage.files import Files

if TYPE_CHECKING:
    from taxotune.storage.bucket import Bucket

T = TypeVar("T")
Location = str | os.PathLike[str]
FORMAT = 3
"""The version of the sweep, model and config formats that this release writes."""


class StorageError(ShownToUsers, OSError):
    """Nothing can be kept until the user mends the storage, so it is no fault of a trial."""


_KEYS: dict[str, str] = {}
"""By bucket, the key that an address gave. No name has it, yet names must open again."""


def _no_check() -> None:
    pass


@dataclass(frozen=True)
class Folder:
    uri: str
    """An absolute path or a URI: the same place from any working directory."""
    inner: str = ""
    check: Callable[[], None] = field(default=_no_check, compare=False)
    """Runs before each change, and forbids it by raising a `StorageError`."""
    key: str = field(default="", compare=False, repr=False)
    """That of s3://KEY:SECRET@bucket. It goes to workers, and is never shown or stored."""

    @classmethod
    def at(cls, location: Location) -> "Folder":
        given = os.fspath(location)
        if given.startswith("file://"):
            given = unquote(urlsplit(given).path)
        if "://" not in given:
            return cls(str(Path(given).expanduser().absolute()))
        uri = without_keys(given)
        bucket = urlsplit(uri).netloc
        if found := KEY_IN_A_URI.search(given):
            _KEYS[bucket] = f"{found[1]}:{found[2].replace('/', '%2F')}@"
        return cls(uri, key=_KEYS.get(bucket, ""))

    def __truediv__(self, name: str) -> "Folder":
        return replace(self, inner=f"{self.inner}/{name}")

    def __str__(self) -> str:
        base, mark, options = self.uri.partition("?") if self.is_remote else (self.uri, "", "")
        return f"{base.rstrip('/')}{self.inner}{mark}{options}"

    @property
    def is_remote(self) -> bool:
        return "://" in self.uri

    def _opened(self) -> tuple["Disk | Bucket", str]:
        if not self.is_remote:
            return Disk(), self.uri
        # Arrow is slow to import, and a local model is to start without it.
        from taxotune.storage.bucket import open_bucket

        return open_bucket(self.uri.replace("://", f"://{self.key}", 1))

    @property
    def _storage(self) -> "Disk | Bucket":
        return self._opened()[0]

    def _path(self, name: str = "") -> str:
        return f"{self._opened()[1].rstrip('/')}{self.inner}/{name}".rstrip("/") or "/"

    def wait_out_outages(self) -> None:
        """From the first request on, in a process that knows the address to be right."""
        if not isinstance(storage := self._storage, Disk):
            storage.is_known_to_work = True

    def has(self, name: str = "") -> bool:
        return self._storage.has(self._path(name))

    def is_file(self) -> bool:
        return self._storage.is_file(self._path())

    def is_vacant(self) -> bool:
        return not self.is_file() and not self.sizes()

    def sizes(self) -> dict[str, int]:
        """The bytes of every file below, by relative path."""
        return self._storage.sizes(self._path())

    def names(self) -> list[str]:
        return sorted(self._storage.names(self._path()))

    def read(self, name: str, most: int | None = None) -> bytes:
        return self._storage.read(self._path(name), most)

    def digest(self, name: str) -> str:
        with self._storage.open(self._path(name)) as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()

    def read_json(self, name: str) -> Any:
        with self.reading(name):
            return json.loads(self.read(name))

    def read_if_whole(self, name: str, parse: Callable[[bytes], T]) -> T | None:
        """For what a sweep can do without: nothing if it is absent, or, with a warning, damaged."""
        try:
            content = self.read(name)
        except FileNotFoundError:
            return None
        try:
            return parse(content)
        except Exception:
            self.warn_of_damage(name)
            return None

    def warn_of_damage(self, name: str) -> None:
        warnings.warn(f"{name} in {self} is damaged, so it is left out.", Note, stacklevel=1)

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
        stream = io.BytesIO(content) if isinstance(content, bytes) else content
        with self._changing():
            self._storage.write(self._path(name), stream, self.check)

    def write_all(self, files: Files) -> None:
        for name, content in files.items():
            self.write(name, content)

    def write_json(self, name: str, value: Any) -> None:
        self.write(name, json.dumps(value).encode())

    def copy_to(self, other: "Folder", names: Iterable[str]) -> None:
        """`other` is in the same storage."""
        for name in names:
            with other._changing():
                self._storage.copy(self._path(name), other._path(name), other.check)

    def remove(self, name: str) -> None:
        """A file or a folder, if it is there."""
        with self._changing():
            self._storage.remove(self._path(name), self.check)

    def remove_file(self, name: str) -> None:
        """One that is there. In a bucket, this lists nothing around it."""
        with self._changing():
            self._storage.remove_file(self._path(name), self.check)

    def remove_partial_files(self, name: str = "") -> None:
        """Those that a killed writer left behind: of one file, or of all below."""
        self._storage.remove_partial_files(self._path(), name)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        try:
            yield
        except StorageError:
            raise
        except OSError as error:
            cause = os.strerror(error.errno) if error.errno else str(error)
            raise StorageError(
                f"Cannot write to {self} ({cause}). Free some space, or check the access."
            ) from error


def folder_and_name(location: Location) -> tuple[Folder, str]:
    folder = Folder.at(location)
    path, mark, options = folder.uri.partition("?") if folder.is_remote else (folder.uri, "", "")
    parent, name = os.path.split(path.rstrip("/"))
    return replace(folder, uri=f"{parent or '/'}{mark}{options}"), name


def check_format(version: object, what: str) -> None:
    if not isinstance(version, int) or version < 1:
        raise InputError(f"{what} is damaged: its format version is {version!r}.")
    if version > FORMAT:
        raise InputError(
            f"{what} has format {version}, from a newer taxotune; this one reads up to "
            f"{FORMAT}. Upgrade taxotune to open it."
        )
