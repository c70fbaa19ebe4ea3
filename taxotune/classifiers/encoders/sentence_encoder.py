"""Texts in, vectors of unit length out. Only the back end knows how the network is run."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from pkgutil import resolve_name
from typing import NamedTuple, Protocol, runtime_checkable
from uuid import uuid4
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import NDArray

from taxotune.classifiers.batching import similar_lengths
from taxotune.classifiers.deadline import DeadlineGuard
from taxotune.classifiers.devices import chosen_device
from taxotune.classifiers.encoders.pooling import Pooling
from taxotune.classifiers.encoders.tokenizing import TOKENIZER_FILE, Window, Windower, padded
from taxotune.classifiers.texts import Texts
from taxotune.classifiers.threads import allowed_threads
from taxotune.storage.files import Files, checksum

_BACKENDS = {
    "encoder.safetensors": "taxotune.classifiers.encoders.torch_backend:TorchBackend",
    "encoder.onnx": "taxotune.classifiers.onnx.backend:OnnxBackend",
    "static.safetensors": "taxotune.classifiers.encoders.static_backend:StaticBackend",
}
"""By the file that holds the weights, since a stored model records its back end in no other way.
Each has a class method `restore(files)`."""


_restored: WeakValueDictionary[object, "SentenceEncoder"] = WeakValueDictionary()


class Backend(Protocol):
    tokens_at_once: int
    needs_torch: bool

    def states(
        self, ids: NDArray[np.int64], mask: NDArray[np.bool_], for_training: bool = False
    ) -> NDArray[np.float32]:
        """From texts x positions to texts x positions x width. Threads may call it at once."""

    def save(self) -> Files: ...


class Parts(NamedTuple):
    windower: Windower
    backend: Backend
    pooling: Pooling

    def counted(self, mask: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The positions that are pooled."""
        if self.pooling.pools_prompt or not self.pooling.prompt:
            return mask
        return mask & (np.arange(mask.shape[1]) >= len(self.windower.before))


class SentenceEncoder:
    def __init__(self, identity: object, load: Callable[[], Parts]) -> None:
        """Encoders of equal `identity` give equal vectors, and share them through the cache."""
        self.identity = identity
        self._load = load

    @classmethod
    def of(cls, parts: Parts) -> "SentenceEncoder":
        """One that shares its vectors with no other."""
        return cls(uuid4(), lambda: parts)

    @classmethod
    def restore(cls, files: Files) -> "SentenceEncoder":
        """Members that have the same encoder get one object, and so one pass over each text."""
        weights = next(name for name in _BACKENDS if name in files)
        pooling = Pooling.restore(files)
        contents = (files[weights], files[TOKENIZER_FILE], *pooling.save().values())
        identity = tuple(map(checksum, contents))
        # The device and the threads are fixed as it is loaded.
        key = identity, chosen_device(), allowed_threads()
        if (found := _restored.get(key)) is None:
            windower = Windower.restore(files, pooling.prompt)
            parts = Parts(windower, resolve_name(_BACKENDS[weights]).restore(files), pooling)
            found = _restored[key] = cls(identity, lambda: parts)
        return found

    @cached_property
    def parts(self) -> Parts:
        """Loaded on first use: most trials find their vectors in the cache."""
        return self._load()

    def save(self) -> Files:
        windower, backend, pooling = self.parts
        return windower.save() | backend.save() | pooling.save()

    def vectors(
        self, texts: Texts, max_length: int, windows: int = 1, deadline: float = math.inf
    ) -> NDArray[np.float32]:
        """The mean over each text's first `windows` windows of `max_length` tokens."""
        total = np.zeros((), np.float32)
        # Each window is cached apart, so that a trial with more pays only for those that it adds.
        for index in range(windows):
            settings = max_length, index, texts.for_training
            embed = partial(self._embed, *settings, deadline)
            found = texts.per_text(("vectors", self.identity, *settings), embed)
            if index and not found.any():
                break
            total = total + found
        return unit_length(total)

    def characters_read(self, text: str, max_length: int, windows: int = 1) -> int:
        windower, _, pooling = self.parts
        return windower.characters_read(text, pooling.window(max_length), windows)

    def _embed(
        self, max_length: int, index: int, for_training: bool, deadline: float, texts: Sequence[str]
    ) -> NDArray:
        """The vector of each text's window, as long as the window has tokens."""
        windower, backend, pooling = self.parts
        windows = windower.windows(texts, pooling.window(max_length), index)
        distinct = list(dict.fromkeys(filter(None, windows)))
        if not distinct:
            return np.zeros((len(texts), 1), np.float32)
        lengths = np.array([len(window) for window in distinct])
        guard = DeadlineGuard(lengths.sum(), deadline)
        vectors: dict[Window | None, NDArray] = {}
        for rows in similar_lengths(lengths, backend.tokens_at_once):
            batch = [distinct[row] for row in rows]
            ids, mask = padded(batch)
            pooled = pooling(backend.states(ids, mask, for_training), self.parts.counted(mask))
            vectors |= zip(batch, unit_length(pooled) * lengths[rows, None], strict=True)
            guard.step(lengths[rows].sum())
        nothing = np.zeros(pooled.shape[1])
        return np.array([vectors.get(window, nothing) for window in windows], np.float32)


@runtime_checkable
class HasSentenceEncoder(Protocol):
    """A learner that saves its `encoder` among its own files."""

    encoder: SentenceEncoder


def unit_length(vectors: NDArray) -> NDArray[np.float32]:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return (vectors / lengths.clip(min=1e-12)).astype(np.float32, copy=False)
