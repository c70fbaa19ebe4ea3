"""TF-IDF over words, characters and metadata: blocks of unit length, side by side."""

import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from taxotune.classifiers.baselines.counts import (
    character_counts,
    hashed_counts,
    learn_words,
    word_counts,
)
from taxotune.classifiers.metadata import describe_columns, metadata_tokens
from taxotune.classifiers.texts import Texts
from taxotune.search_spaces.ranges import Params
from taxotune.storage.files import Files, checksum, pack_arrays, unpack_arrays

FEATURES_DISCLOSE = (
    "Hashes of the words, runs of letters and metadata that occur, with their rarity; under some "
    "settings, frequent words in plain text."
)


@dataclass(frozen=True)
class Recipe:
    """All that decides a block's values, apart from the training rows."""

    source: str
    settings: list[Any]
    sublinear: bool = False
    fewest_texts: int = 1
    most_features: int | None = None
    idf: bool = True

    def counts(self, texts: Texts) -> csr_array:
        if self.source == "metadata":
            index, columns = self.settings
            return hashed_counts(metadata_tokens(row, columns)[index] for row in texts.metadata)
        count: Any = word_counts if self.source == "words" else character_counts
        return texts.per_text((self.source, self.settings), lambda p: count(p, *self.settings))


@dataclass(frozen=True)
class Block:
    recipe: Recipe
    weight: float
    """This block's share of a dot product between two texts."""
    buckets: NDArray
    idf: NDArray
    identity: str
    """Blocks of one recipe and one identity give equal values, and share them through the cache."""

    @classmethod
    def fit(cls, recipe: Recipe, weight: float, texts: Texts) -> "Block":
        def vocabulary() -> tuple[NDArray, NDArray]:
            # Bucket 0 is always kept, so that a block has a column even where texts have no word.
            seen = np.append(recipe.counts(texts).indices, [0] * recipe.fewest_texts)
            buckets, frequency = np.unique(seen, return_counts=True)
            commonest = np.argsort(-frequency, kind="stable")[: recipe.most_features]
            kept = np.sort(commonest[frequency[commonest] >= recipe.fewest_texts])
            idf = smooth_idf(frequency[kept], len(texts))
            return buckets[kept].astype(np.int32), idf if recipe.idf else np.ones_like(idf)

        return cls(recipe, weight, *texts.shared(("vocabulary", recipe), vocabulary), texts.digest)

    @property
    def key(self) -> tuple[Recipe, str]:
        return self.recipe, self.identity

    def transform(self, texts: Texts) -> csr_array:
        """Rows of unit length, before the block's weight."""
        return texts.shared(("tfidf", self.key), lambda: self._weigh(self.recipe.counts(texts)))

    def _weigh(self, counts: csr_array) -> csr_array:
        columns = np.searchsorted(self.buckets, counts.indices).clip(max=len(self.buckets) - 1)
        frequency = 1 + np.log(counts.data) if self.recipe.sublinear else counts.data
        values = frequency * self.idf[columns] * (self.buckets[columns] == counts.indices)
        matrix = csr_array(
            (values, columns.astype(np.int32), counts.indptr.astype(np.int32)),
            (counts.shape[0], len(self.buckets)),
        )
        matrix.eliminate_zeros()
        rows = np.arange(matrix.shape[0]).repeat(np.diff(matrix.indptr))
        matrix.data /= np.sqrt(np.bincount(rows, matrix.data**2))[rows]
        return matrix


@dataclass(frozen=True)
class Features:
    blocks: list[Block]

    @classmethod
    def fit(cls, params: Params, texts: Texts, most_features: int | None = None) -> "Features":
        """`most_features` bounds each block, for learners whose cost grows with the columns."""
        shared = (params["sublinear_tf"], params["min_df"], most_features, params.get("idf", True))
        words = Recipe("words", _word_settings(params, texts), *shared)
        characters = Recipe("characters", [params["char_ngrams"]], *shared)
        weighted = [(words, 1 - params["char_weight"]), (characters, params["char_weight"])]
        blocks = [Block.fit(recipe, weight, texts) for recipe, weight in weighted if weight > 0]
        return cls(blocks + cls.of_metadata(params, texts, most_features).blocks)

    @classmethod
    def of_metadata(cls, params: Params, texts: Texts, most_features: int | None) -> "Features":
        columns = describe_columns(texts.metadata) if params.get("metadata_weight") else []
        recipes = [
            Recipe("metadata", [index, columns], most_features=most_features)
            for index in range(len(columns))
        ]
        return cls([Block.fit(r, params["metadata_weight"] / len(columns), texts) for r in recipes])

    @property
    def width(self) -> int:
        return sum(len(block.buckets) for block in self.blocks)

    def transform(self, texts: Texts) -> csr_array:
        return self.join([block.transform(texts) for block in self.blocks])

    def join(self, parts: list[csr_array]) -> csr_array:
        pairs = zip(parts, self.blocks, strict=True)
        return hstack([part * np.float32(block.weight**0.5) for part, block in pairs], format="csr")

    def save(self, name: str = "features") -> Files:
        described = [{**vars(block.recipe), "weight": block.weight} for block in self.blocks]
        arrays = {f"buckets{i}": block.buckets for i, block in enumerate(self.blocks)}
        arrays |= {f"idf{i}": block.idf for i, block in enumerate(self.blocks)}
        return {
            f"{name}.json": json.dumps(described).encode(),
            f"{name}.safetensors": pack_arrays(arrays),
        }

    @classmethod
    def restore(cls, files: Files, name: str = "features") -> "Features":
        arrays = unpack_arrays(files[f"{name}.safetensors"])
        blocks = []
        identity = str(checksum(files[f"{name}.safetensors"]))
        for i, described in enumerate(json.loads(files[f"{name}.json"])):
            weight = described.pop("weight")
            buckets = arrays[f"buckets{i}"]
            idf = arrays[f"idf{i}"]
            blocks.append(Block(Recipe(**described), weight, buckets, idf, identity))
        return cls(blocks)


def smooth_idf(frequency: NDArray, texts: int) -> NDArray:
    return (np.log((1 + texts) / (1 + frequency)) + 1).astype(np.float32)


def _word_settings(params: Params, texts: Texts) -> list[Any]:
    tokens = params["tokens"]
    stop_words = params.get("stop_words", 0)
    if tokens != "pieces" and not stop_words:
        return [tokens, params["word_ngrams"]]
    learnt = texts.shared_json(
        ("learnt words", tokens, stop_words), lambda: learn_words(texts.strings, tokens, stop_words)
    )
    return [tokens, params["word_ngrams"], *learnt]
