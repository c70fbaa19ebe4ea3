"""A teacher's replies. They cost money, so each is on the disk before the next is asked for."""

import hashlib
import json
import os
import threading
from pathlib import Path

from taxotune.datasets.spelling import match_key
from taxotune.errors import InputError
from taxotune.storage.folder import FORMAT, check_format


class Replies:
    """JSON Lines, which only grow: `format`, `model`, `reply`, and under `text` its hash."""

    def __init__(self, file: Path) -> None:
        self._file = file
        self._lock = threading.Lock()
        self._by_hash: dict[str, str] = {}
        content = file.read_bytes() if file.exists() else b""
        # A kill may have cut the last line short.
        self._whole = content.rfind(b"\n") + 1
        is_ours = content[self._whole :][:10] == b'{"format":'[: len(content) - self._whole]
        for number, line in enumerate(
            content[: self._whole].splitlines() + [b""] * (not is_ours), 1
        ):
            try:
                saved = json.loads(line)
                version, self._by_hash[saved["text"]] = saved["format"], str(saved["reply"])
            except (ValueError, LookupError, TypeError):
                raise InputError(
                    f"{file}, line {number} is no teacher's reply. Remove it, or give --out "
                    "another name."
                ) from None
            check_format(version, f"The file {file}")

    def __len__(self) -> int:
        return len(self._by_hash)

    def to(self, text: str) -> str | None:
        return self._by_hash.get(_hash(text))

    def add(self, text: str, reply: str, model: str) -> None:
        line = json.dumps({"format": FORMAT, "text": _hash(text), "model": model, "reply": reply})
        with self._lock, self._file.open("ab") as stream:
            stream.truncate(self._whole)
            self._whole += stream.write(f"{line}\n".encode())
            stream.flush()
            os.fsync(stream.fileno())
            self._by_hash[_hash(text)] = reply


def _hash(text: str) -> str:
    return hashlib.sha256(match_key(text).encode()).hexdigest()[:32]
