"""From a path to its unpacked content."""

import bz2
import gzip
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from taxotune.datasets.formats.encodings import decode, encoding_of
from taxotune.datasets.limits import MAX_UNPACKED_BYTES, check_unpacked_size
from taxotune.errors import InputError

FilePath = str | os.PathLike[str]

_DECOMPRESSORS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"\xfd7zXZ": lzma}
_DECOMPRESSORS |= {b"BZh%d1AY" % level: bz2 for level in range(1, 10)}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_BLOCK_CHARACTERS = 1 << 20
ZIP_MAGIC = b"PK\x03\x04"


class _Piped(str):
    """A pipe's name, with all that came through it."""

    content: bytes


def rereadable(path: Any) -> Any:
    """A pipe gives its content only once. What this returns can be read again and again."""
    is_there = isinstance(path, str | os.PathLike) and os.path.exists(path)
    if not is_there or os.path.isfile(path) or os.path.isdir(path):
        return path
    piped = _Piped(os.fspath(path))
    piped.content = Path(path).read_bytes()
    return piped


def read_bytes(path: FilePath) -> tuple[bytes, str]:
    """The unpacked content, and the suffix of the file inside, such as `.csv`."""
    with opened(path) as (stream, suffix):
        # A look just past the limit, so that a refusal needs no memory.
        stream.seek(MAX_UNPACKED_BYTES)
        check_unpacked_size(MAX_UNPACKED_BYTES + len(stream.read(1)), str(path))
        stream.seek(0)
        return stream.read(), suffix


@contextmanager
def opened(path: FilePath) -> Iterator[tuple[Any, str]]:
    """The unpacked content as a binary stream, and the suffix of the file inside."""
    file = Path(os.path.expanduser(path))
    with ExitStack() as stack:
        try:
            raw = io.BytesIO(path.content) if isinstance(path, _Piped) else file.open("rb")
            stack.enter_context(raw)
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        try:
            stream, inner = _unpacked(raw if raw.seekable() else io.BytesIO(raw.read()), file)
            yield stack.enter_context(stream), inner.suffix.lower()
        except _DAMAGE as error:
            message = f"{path} cannot be unpacked ({error}). Pack or fetch it again."
            raise InputError(message) from None


def _unpacked(raw: Any, file: Path) -> tuple[Any, Path]:
    """The stream, and the name inside."""
    start = raw.read(8)
    raw.seek(0)
    for magic, module in _DECOMPRESSORS.items():
        if start.startswith(magic):
            packed_suffix = file.suffix.lower() in (".gz", ".bz2", ".xz")
            return module.open(raw), file.with_suffix("") if packed_suffix else file
    if not start.startswith(ZIP_MAGIC):
        return raw, file
    archive = zipfile.ZipFile(raw)
    if "[Content_Types].xml" in archive.namelist():
        raw.seek(0)
        return raw, file
    members = [
        member.filename
        for member in archive.infolist()
        if not member.is_dir() and not Path(member.filename).name.startswith(".")
    ]
    if len(members) != 1:
        listed = ", ".join(members[:10])
        raise InputError(f"{file} holds {len(members)} files ({listed}). Unpack the one to read.")
    return archive.open(members[0]), Path(members[0])


def read_text(path: FilePath, encoding: str | None = None) -> str:
    data, _ = read_bytes(path)
    return decode(data, str(path), encoding_of(data, str(path), encoding))


def numbered_lines(text: str, first: int = 1) -> Iterator[tuple[int, str]]:
    """Unlike `str.splitlines`, leaves form feeds and Unicode separators inside their line."""
    for number, line in enumerate(lines_of(text), first):
        yield number, line.rstrip("\r\n")


def lines_of(text: str) -> Iterator[str]:
    """With their ends. A `StringIO` takes four bytes a character, so it gets a block at a time."""
    start = 0
    while start < len(text):
        end = text.find("\n", start + _BLOCK_CHARACTERS) + 1 or len(text)
        yield from io.StringIO(text[start:end], newline="")
        start = end
