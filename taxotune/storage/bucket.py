"""Objects in S3 or Google Cloud Storage, which show only once they are whole.

A folder is just a prefix here, so only objects are ever listed, written or deleted.
"""

import re
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import IO, Any, TypeVar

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
# Its client would retry for 15 minutes, long after the lease that allowed the write has ended.
_GCS_RETRIES = "retry_limit_seconds=10"
_LONGEST_OUTAGE = 300.0
_LONGEST_PAUSE = 5.0
# Arrow raises OSError for everything, and only its words tell an outage from a refusal.
_OUTAGE = re.compile(
    r"NETWORK_CONNECTION|INTERNAL_FAILURE|SERVICE_UNAVAILABLE|SLOW_DOWN|THROTTLING|REQUEST_TIMEOUT"
    r"|HTTP status 5\d\d|Status\((UNAVAILABLE|DEADLINE_EXCEEDED|INTERNAL|RESOURCE_EXHAUSTED)"
)
T = TypeVar("T")


@cache
def open_bucket(uri: str) -> tuple["Bucket", str]:
    """The storage that `uri` names, and the path within it."""
    is_gcs = uri.startswith(("gs:", "gcs:"))
    limited = f"{uri}{'&' if '?' in uri else '?'}{_GCS_RETRIES}" if is_gcs else uri
    try:
        system, path = fs.FileSystem.from_uri(uri if "retry_limit_seconds" in uri else limited)
    except (OSError, ValueError) as error:
        raise InputError(f"{uri} is no storage that can be opened here: {error}") from None
    if system.type_name == "s3":
        # A URI cannot state timeouts, and this is the one way to read back what it did state.
        rebuild, (options,) = system.__reduce__()
        system = rebuild(options | _S3_OPTIONS)
    pause = _GCS_SECONDS_BETWEEN_WRITES if is_gcs else 0.0
    return Bucket(system, pause), path


class Bucket:
    def __init__(self, system: fs.FileSystem, seconds_between_writes: float) -> None:
        self.system = system
        self._pause = seconds_between_writes
        self._writable_from: dict[str, float] = {}
        self.is_known_to_work = False
        """Until then, no answer more likely means a wrong address than an outage."""

    def has(self, path: str) -> bool:
        return self._info(path).type != fs.FileType.NotFound

    def is_file(self, path: str) -> bool:
        return self._info(path).is_file

    def sizes(self, path: str) -> dict[str, int]:
        found = self._info(fs.FileSelector(path, True, recursive=True))
        return {info.path.removeprefix(f"{path}/"): info.size for info in found if info.is_file}

    def names(self, path: str) -> set[str]:
        # A listing of one level leaves out the folders on Google Cloud Storage.
        return {name.partition("/")[0] for name in self.sizes(path)}

    def open(self, path: str) -> Any:
        return self.system.open_input_stream(path, compression=None)

    def read(self, path: str, most: int | None) -> bytes:
        def download() -> bytes:
            with self.open(path) as stream:
                return stream.read(most)

        try:
            return self._patiently(download)
        except OSError as error:
            # Google Cloud Storage reports an absent object as it does any other error.
            if isinstance(error, FileNotFoundError) or _OUTAGE.search(str(error)) or self.has(path):
                raise
            raise FileNotFoundError(path) from error

    def write(self, path: str, content: IO[bytes], check: Callable[[], None]) -> None:
        start = content.tell()

        def upload() -> None:
            content.seek(start)
            with self.system.open_output_stream(path, compression=None) as stream:
                shutil.copyfileobj(content, stream)

        def upload_whole() -> None:
            # Arrow commits whatever it has when a stream closes. No Ctrl-C cuts another thread.
            with ThreadPoolExecutor(1) as thread:
                thread.submit(upload).result()

        time.sleep(max(0, self._writable_from.get(path, 0) - time.monotonic()))
        self._patiently(upload_whole, check)
        self._writable_from[path] = time.monotonic() + self._pause

    def copy(self, source: str, path: str, check: Callable[[], None]) -> None:
        self._patiently(lambda: self.system.copy_file(source, path), check)

    def remove(self, path: str, check: Callable[[], None]) -> None:
        parent, _, name = path.rpartition("/")
        for found in self.sizes(parent):
            if found == name or found.startswith(f"{name}/"):
                self.remove_file(f"{parent}/{found}", check)

    def remove_file(self, path: str, check: Callable[[], None]) -> None:
        # An earlier try may have removed it, and lost only the answer.
        with suppress(FileNotFoundError):
            self._patiently(lambda: self.system.delete_file(path), check)

    def remove_partial_files(self, path: str, name: str) -> None:
        """There are none."""

    def _info(self, asked: Any) -> Any:
        return self._patiently(lambda: self.system.get_file_info(asked))

    def _patiently(self, request: Callable[[], T], check: Callable[[], None] = lambda: None) -> T:
        """`check` runs before each try, since a lease can be lost during an outage."""
        started = time.monotonic()
        while True:
            check()
            try:
                answer = request()
            except OSError as error:
                waited = time.monotonic() - started
                may_pass = self.is_known_to_work and _OUTAGE.search(str(error))
                if not may_pass or waited > _LONGEST_OUTAGE:
                    raise
                time.sleep(min(_LONGEST_PAUSE, 1 + waited / 4))
            else:
                self.is_known_to_work = True
                return answer
