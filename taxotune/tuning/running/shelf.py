"""Sharing a sweep's data and its cached work between workers, through Ray's object store."""

from typing import Any

import ray

from taxotune.trainables.texts import Cache, size_in_bytes
from taxotune.tuning.messages import Workload

_SHARED_BYTES = 3 * 2**29


class Shelf:
    """An actor that owns the shared objects, so that they outlive the worker that made them."""

    def __init__(self, workload: list["ray.ObjectRef[Workload]"]) -> None:
        self._workload = workload
        self._references = Cache(_SHARED_BYTES)

    def workload(self) -> list["ray.ObjectRef[Workload]"]:
        return self._workload

    def look_up(self, key: str) -> list[Any] | None:
        return self._references.look_up(key)

    def keep(self, key: str, value: Any, size: int) -> list[Any]:
        # In a list, since Ray would replace a bare reference with its value on the way out.
        self._references.keep(key, reference := [ray.put(value)], size)
        return reference


class SharedCache(Cache):
    def __init__(self, shelf: Any) -> None:
        super().__init__()
        self._shelf = shelf

    def look_up(self, key: str) -> Any:
        value = super().look_up(key)
        if value is None and (found := ray.get(self._shelf.look_up.remote(key))):
            value = ray.get(found[0])
            super().keep(key, value, size_in_bytes(value))
        return value

    def keep(self, key: str, value: Any, size: int) -> None:
        # The shared copy takes the place of this process's own.
        shared: Any = ray.get(self._shelf.keep.remote(key, value, size))
        super().keep(key, ray.get(shared[0]), size)
