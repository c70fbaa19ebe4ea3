"""Metadata as arrays, which every neural family takes beside its texts."""

import json
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from taxotune.classifiers.baselines.features import Features
from taxotune.classifiers.metadata import names_in
from taxotune.classifiers.texts import Texts, as_array
from taxotune.datasets.vectors import read_vectors, vector_key
from taxotune.search_spaces.ranges import Params
from taxotune.storage.files import Files, pack_arrays, unpack_arrays

_FEATURES_A_COLUMN = 20_000
_MOST_TOKENS_A_TEXT = 128


@dataclass(frozen=True)
class MetadataReader:
    features: Features
    names: list[str]
    vectors: NDArray
    """From the user's file, whole: its use is to know the names that training never saw."""

    @classmethod
    def fit(cls, params: Params, texts: Texts, vectors_file: str | None) -> "MetadataReader":
        features = Features.of_metadata(params, texts, _FEATURES_A_COLUMN)
        if not (vectors_file and features.blocks):
            return cls(features, [], np.empty((0, 0)))

        def read() -> tuple[NDArray, NDArray]:
            names, vectors = read_vectors(vectors_file)
            typical = np.linalg.norm(vectors, axis=1).mean() or 1
            return as_array(names), (vectors / typical).astype(np.float16)

        names, vectors = texts.whole_pool().shared(("name vectors", vectors_file), read)
        return cls(features, json.loads(names.tobytes()), vectors)

    def read(self, texts: Texts) -> list[NDArray]:
        """The arguments of a `MetadataLayer` for all of `texts`; none without metadata."""
        if not self.features.blocks:
            return []
        rows = self.features.transform(texts)
        counts = np.diff(rows.indptr)
        steps = np.arange(min(counts.max(), _MOST_TOKENS_A_TEXT))
        places = np.where(steps < counts[:, None], rows.indptr[:-1, None] + steps, -1)
        tokens = np.append(rows.indices, 0).astype(np.int64)
        parts = [tokens[places], np.append(rows.data, np.float32(0))[places]]
        if self.names:
            parts.append(np.array([self._mean_vector(cells) for cells in texts.metadata]))
        return parts

    def save(self) -> Files:
        files = self.features.save("metadata")
        if self.names:
            files["names.json"] = json.dumps(self.names).encode()
            files["names.safetensors"] = pack_arrays({"vectors": self.vectors})
        return files

    @classmethod
    def restore(cls, files: Files) -> "MetadataReader":
        features = Features.restore(files, "metadata")
        if "names.json" not in files:
            return cls(features, [], np.empty((0, 0)))
        vectors = unpack_arrays(files["names.safetensors"])["vectors"]
        return cls(features, json.loads(files["names.json"]), vectors)

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.names)}

    def _mean_vector(self, cells: tuple[str, ...]) -> NDArray:
        keys = {vector_key(name) for cell in cells for name in [cell, *names_in(cell)]}
        known = sorted(self._places[key] for key in keys if key in self._places)
        return self.vectors[known].sum(axis=0, dtype=np.float32) / max(1, len(known))
