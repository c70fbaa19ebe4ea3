"""Objects in S3 or Google Cloud Storage, which show only once they are whole.

A folder is just a prefix here, so only objects are ever listed, written or deleted.
"""

import shutil
import time
from collections.abc import Callable
from functools import cache
from typing import IO, Any

from pyarrow import fs

from taxotune.errors import InputError

_S3_OPTIONS = {
    # A small object then takes one request in place of three.
    "allow_delayed_open": True,
    # S3 can be silent while it copies a large model, and the usual limit is 3 seconds.
    "request_timeout": 300,
    "connect_timeout": 10,
}
_GCS_SECONDS_BETWEEN_WRITES = 1.0


@cache
def open_bucket(uri: str) -> tuple["Bucket", str]:
    """The storage that `uri` names, and the path within it."""
    try:
        system, path = fs.FileSystem.from_uri(uri)
    except (OSError, ValueError) as error:
        raise InputError(f"{uri} is no storage that can be opened here: {error}") from None
    if system.type_name == "s3":
        # A URI cannot state timeouts, and this is the one way to read back what it did state.
        rebuild, (options,) = system.__reduce__()
        system = rebuild(options | _S3_OPTIONS)
    pause = _GCS_SECONDS_BETWEEN_WRITES if uri.startswith(("gs:", "gcs:")) else 0.0
    return Bucket(system, pause), path


class Bucket:
    def __init__(self, system: fs.FileSystem, seconds_between_writes: float) -> None:
        self.system = system
        self._pause = seconds_between_writes
        self._writable_from: dict[str, float] = {}

    def has(self, path: str) -> bool:
        return self.system.get_file_info(path).type != fs.FileType.NotFound

    def is_file(self, path: str) -> bool:
        return self.system.get_file_info(path).is_file

    def sizes(self, path: str) -> dict[str, int]:
        found = self.system.get_file_info(fs.FileSelector(path, True, recursive=True))
        return {info.path.removeprefix(f"{path}/"): info.size for info in found if info.is_file}

    def names(self, path: str) -> set[str]:
        # A listing of one level leaves out the folders on Google Cloud Storage.
        return {name.partition("/")[0] for name in self.sizes(path)}

    def open(self, path: str) -> Any:
        return self.system.open_input_stream(path, compression=None)

    def read(self, path: str, most: int | None) -> bytes:
        try:
            with self.open(path) as stream:
                return stream.read(most)
        except OSError as error:
            # Google Cloud Storage reports an absent object as it does any other error.
            if isinstance(error, FileNotFoundError) or self.has(path):
                raise
            raise FileNotFoundError(path) from error

    def write(self, path: str, content: IO[bytes], check: Callable[[], None]) -> None:
        time.sleep(max(0, self._writable_from.get(path, 0) - time.monotonic()))
        check()
        with self.system.open_output_stream(path, compression=None) as stream:
            shutil.copyfileobj(content, stream)
        self._writable_from[path] = time.monotonic() + self._pause

    def copy(self, source: str, path: str, check: Callable[[], None]) -> None:
        check()
        self.system.copy_file(source, path)

    def remove(self, path: str) -> None:
        parent, _, name = path.rpartition("/")
        for found in self.sizes(parent):
            if found == name or found.startswith(f"{name}/"):
                self.system.delete_file(f"{parent}/{found}")

    def remove_file(self, path: str) -> None:
        self.system.delete_file(path)

    def remove_partial_files(self, path: str, name: str) -> None:
        """There are none."""
