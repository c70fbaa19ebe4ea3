"""Sharing a sweep's data and its cached work between workers, through Ray's object store."""

import math
import time
from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import ray

from taxotune.classifiers.texts import Cache, size_in_bytes
from taxotune.datasets.matrices import stack
from taxotune.storage.records import Dataset
from taxotune.trainables.jobs import Workload

_BYTES_A_WORKER = 3 * 2**27
_MOST_BYTES = 2**32
# The n-grams of a text, as counts and as the weights of one fold.
_BYTES_A_CHARACTER = 40
_TEXTS_A_PIECE = 256
_MOST_PIECES = 64
_SECONDS_BETWEEN_LOOKS = 0.1
_LEAST_PATIENCE = 30.0


def shared_cache_bytes(data: Dataset, workers: int) -> int:
    one_config = _BYTES_A_CHARACTER * sum(len(row.text) for row in data.rows)
    return min(_MOST_BYTES, max(one_config, max(2, workers) * _BYTES_A_WORKER))


class SharedCacheActor:
    """An actor that owns the shared objects, so that they outlive the worker that made them."""

    def __init__(self, workload: list["ray.ObjectRef[Workload]"], capacity: int) -> None:
        self._workload = workload
        self._references = Cache(capacity)
        self._tickets = Counter[str]()

    def workload(self) -> list["ray.ObjectRef[Workload]"]:
        return self._workload

    def look_up(self, key: str) -> list[Any] | None:
        return self._references.look_up(key)

    def keep(self, key: str, value: Any, size: int, seconds: float = math.inf) -> list[Any]:
        # In a list, since Ray would replace a bare reference with its value on the way out.
        reference = [ray.put(value)]
        self._references.keep(key, reference, size, seconds)
        del self._tickets[key]
        return reference

    def ticket(self, key: str) -> float:
        """0, 1, 2 and so on, for the workers that make `key` together. Infinite once it is made."""
        if self.look_up(key):
            return math.inf
        self._tickets[key] += 1
        return self._tickets[key] - 1


class SharedCache(Cache):
    def __init__(self, actor: Any) -> None:
        super().__init__()
        self._actor = actor
        self._pooled = False

    def begin_job(self, *, pooled: bool) -> None:
        # What this process holds on to stays in memory, though the actor has let it go.
        self._entries.clear()
        self._pooled = pooled

    def look_up(self, key: str) -> Any:
        value = super().look_up(key)
        if value is None and (found := ray.get(self._actor.look_up.remote(key))):
            value = ray.get(found[0])
            super().keep(key, value, size_in_bytes(value))
        return value

    def keep(self, key: str, value: Any, size: int, seconds: float = math.inf) -> None:
        # The shared copy takes the place of this process's own.
        shared: Any = ray.get(self._actor.keep.remote(key, value, size, seconds))
        super().keep(key, ray.get(shared[0]), size)

    def get_by_rows(
        self, key: str, texts: Sequence[str], compute: Callable[[Sequence[str]], Any]
    ) -> Any:
        """Each worker that wants it makes pieces while any are left, and one joins them."""
        count = min(_MOST_PIECES, len(texts) // _TEXTS_A_PIECE)
        if not self._pooled or count < 2 or self.look_up(key) is not None:
            return super().get_by_rows(key, texts, compute)

        def piece(index: int) -> Any:
            own = texts[index * len(texts) // count : (index + 1) * len(texts) // count]
            value = compute(own)
            # As cheap as can be, so that it is the first to go once the whole is there.
            self.keep(f"{key} {index}", value, size_in_bytes(value), 0)
            return value

        patience = _LEAST_PATIENCE
        while (ticket := ray.get(self._actor.ticket.remote(key))) < count:
            started = time.monotonic()
            piece(ticket)
            patience = max(patience, 3 * (time.monotonic() - started))
        # A worker may die or give up, so nobody waits for good.
        until = time.monotonic() + patience
        if ticket > count and (whole := self._awaited(key, until + patience)) is not None:
            return whole
        pieces = [self._awaited(f"{key} {index}", until) for index in range(count)]
        whole = _joined([piece(i) if found is None else found for i, found in enumerate(pieces)])
        self.keep(key, whole, size_in_bytes(whole))
        return self.look_up(key)

    def _awaited(self, key: str, until: float) -> Any:
        while (found := self.look_up(key)) is None and time.monotonic() < until:
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        return found


def _joined(pieces: list[Any]) -> Any:
    """A piece in which no text has a vector is one column of zeros."""
    width = max(piece.shape[1] for piece in pieces)
    return stack([p if p.shape[1] == width else np.repeat(p, width, axis=1) for p in pieces])
