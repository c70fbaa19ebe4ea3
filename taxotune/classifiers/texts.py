"""Texts as learners see them: without labels, and with shared work done once."""

import hashlib
import json
import math
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from taxotune.datasets.normalising import normalised
from taxotune.datasets.rows import Row, Span

T = TypeVar("T")
CACHE_BYTES = 2**30
# Counting n-grams takes about a tenth of this, and embedding ten times as long.
_EXPENSIVE_SECONDS_A_BYTE = 2e-7


def size_in_bytes(value: Any) -> int:
    if isinstance(value, tuple):
        return sum(map(size_in_bytes, value))
    # A sparse matrix has an index beside each value.
    return 2 * value.data.nbytes if hasattr(value, "nnz") else value.nbytes


class _Entry(NamedTuple):
    value: Any
    size: int
    is_expensive: bool


class Cache:
    """Keeps arrays, sparse matrices and tuples of them.

    The least recently used leave first, but what is expensive to make again outlasts the rest.
    """

    def __init__(self, capacity: int = CACHE_BYTES) -> None:
        self.capacity = capacity
        self._entries: OrderedDict[str, _Entry] = OrderedDict()

    def get(self, key: str, compute: Callable[[], T]) -> T:
        found = self.look_up(key)
        if found is not None:
            return found
        started = time.monotonic()
        value = compute()
        self.keep(key, value, size_in_bytes(value), time.monotonic() - started)
        # What is kept may be a shared copy.
        return self.look_up(key)

    def get_by_rows(
        self, key: str, texts: Sequence[str], compute: Callable[[Sequence[str]], T]
    ) -> T:
        """For a matrix that could be stacked from those of parts of `texts`."""
        return self.get(key, lambda: compute(texts))

    def look_up(self, key: str) -> Any:
        if key not in self._entries:
            return None
        self._entries.move_to_end(key)
        return self._entries[key].value

    def keep(self, key: str, value: Any, size: int, seconds: float = math.inf) -> None:
        entries = self._entries
        entries.pop(key, None)
        held = size + sum(entry.size for entry in entries.values())
        for leaving in sorted(entries, key=lambda name: entries[name].is_expensive):
            if held <= self.capacity:
                break
            held -= entries.pop(leaving).size
        entries[key] = _Entry(value, size, seconds > size * _EXPENSIVE_SECONDS_A_BYTE)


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
    for_training: bool = False
    """Whether an encoder may read them in bfloat16 on a CPU. A finished model never does, since
    its answer for a text would then depend on the other texts of the batch."""

    @classmethod
    def of(
        cls, rows: Sequence[Row], cache: Cache | None = None, *, normalise: bool = True
    ) -> "Texts":
        """Every family reads its texts through here, and so in one Unicode form."""
        texts = [row.text for row in rows]
        metadata = [row.metadata for row in rows]
        if normalise:
            texts = list(map(normalised, texts))
            metadata = [cells and tuple(map(normalised, cells)) for cells in metadata]
        digest = hashlib.sha256(json.dumps([texts, metadata]).encode()).hexdigest()
        return cls(texts, metadata, digest, np.arange(len(rows)), cache or Cache())

    def others(self, rows: Sequence[Row]) -> "Texts":
        """Further texts that serve the same end, such as the names of labels."""
        return replace(self.of(rows, self.cache), for_training=self.for_training)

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
        key = _key(self.pool_digest, settings)
        return self.cache.get_by_rows(key, self.pool, compute)[self.rows]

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
