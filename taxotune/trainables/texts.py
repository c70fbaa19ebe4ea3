"""Texts as learners see them: without labels, and with shared work done once."""

import hashlib
import json
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from taxotune.corpus.rows import Row, Span

T = TypeVar("T")
CACHE_BYTES = 2**30


def size_in_bytes(value: Any) -> int:
    if isinstance(value, tuple):
        return sum(map(size_in_bytes, value))
    # A sparse matrix has an index beside each value.
    return 2 * value.data.nbytes if hasattr(value, "nnz") else value.nbytes


class Cache:
    """Keeps arrays, sparse matrices and tuples of them; the least recently used leave first."""

    def __init__(self, capacity: int = CACHE_BYTES) -> None:
        self.capacity = capacity
        self._entries: OrderedDict[str, tuple[Any, int]] = OrderedDict()

    def get(self, key: str, compute: Callable[[], T]) -> T:
        if (found := self.look_up(key)) is not None:
            return found
        value = compute()
        self.keep(key, value, size_in_bytes(value))
        # What is kept may be a shared copy.
        return self.look_up(key)

    def look_up(self, key: str) -> Any:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key][0]

    def keep(self, key: str, value: Any, size: int) -> None:
        self._entries[key] = (value, size)
        while len(self._entries) > 1 and sum(s for _, s in self._entries.values()) > self.capacity:
            self._entries.popitem(last=False)


@dataclass(frozen=True)
class Texts:
    """Some rows of a pool of texts. Cache keys are made from the pool's content."""

    pool: Sequence[str]
    pool_metadata: Sequence[tuple[str, ...]]
    pool_digest: str
    rows: NDArray[np.intp]
    cache: Cache
    rationales: Mapping[int, Sequence[Span]] = field(default_factory=dict)
    """People's marks by row of the pool. Like labels, they come with training rows only."""

    @classmethod
    def of(cls, rows: Sequence[Row], cache: Cache | None = None) -> "Texts":
        texts, metadata = [row.text for row in rows], [row.metadata for row in rows]
        digest = hashlib.sha256(json.dumps([texts, metadata]).encode()).hexdigest()
        return cls(texts, metadata, digest, np.arange(len(rows)), cache or Cache())

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, rows: NDArray[np.intp]) -> "Texts":
        return replace(self, rows=self.rows[rows])

    def whole_pool(self) -> "Texts":
        """For work that depends on no split, such as running a frozen encoder."""
        return replace(self, rows=np.arange(len(self.pool)))

    @property
    def strings(self) -> list[str]:
        return [self.pool[row] for row in self.rows.tolist()]

    @property
    def metadata(self) -> list[tuple[str, ...]]:
        return [self.pool_metadata[row] for row in self.rows.tolist()]

    @cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.pool_digest.encode() + self.rows.tobytes()).hexdigest()

    def per_text(self, settings: object, compute: Callable[[Sequence[str]], Any]) -> Any:
        """These rows of a matrix whose every row depends on its own text alone."""
        matrix = self.cache.get(_key(self.pool_digest, settings), lambda: compute(self.pool))
        return matrix[self.rows]

    def shared(self, settings: object, compute: Callable[[], T]) -> T:
        """A result that depends on just these rows. Callers must not change it."""
        return self.cache.get(_key(self.digest, settings), compute)

    def shared_json(self, settings: object, compute: Callable[[], Any]) -> Any:
        return json.loads(self.shared(settings, lambda: as_array(compute())).tobytes())


def as_array(value: Any) -> NDArray[np.uint8]:
    """JSON in the form that the cache keeps."""
    return np.frombuffer(json.dumps(value).encode(), np.uint8)


def _key(digest: str, settings: object) -> str:
    return hashlib.sha256(f"{digest}{settings!r}".encode()).hexdigest()
