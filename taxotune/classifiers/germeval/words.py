"""Texts as rows of word vectors: from the user's file, or else from an encoder's input layer."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from taxotune.classifiers.bert.network import NetworkInputs, NeuralLearner
from taxotune.classifiers.encoders import transformer
from taxotune.classifiers.encoders.tokenizing import PADDING, TOKENIZER_FILE, Windower
from taxotune.classifiers.learner import Context
from taxotune.classifiers.texts import Texts
from taxotune.datasets.vectors import read_vectors, vector_key
from taxotune.search_spaces.ranges import Params
from taxotune.search_spaces.tokens import WORD
from taxotune.storage.files import Files, pack_arrays, unpack_arrays

_NO_WORD, _UNKNOWN, FIRST_KNOWN = range(3)
_SPREAD = 0.5


@dataclass(frozen=True)
class WordTable:
    """A word's code is its number in the encoder's tokenizer or, without one, its hash."""

    params: Params
    windower: Windower | None
    known: NDArray
    """The sorted codes of the words that training saw at least `min_count` times."""

    @classmethod
    def fit(cls, params: Params, context: Context, texts: Texts) -> tuple["WordTable", NDArray]:
        """The vocabulary, and a vector for each of its numbers."""
        name = params.get("encoder", "")
        pool = texts.whole_pool()
        source = (name, context.revisions.get(name))
        windower = None
        if not context.word_vectors:
            windower = Windower(transformer.pretrained_tokenizer(*source))
        reader = cls(params, windower, np.empty(0))

        def look_up() -> tuple[NDArray, NDArray]:
            if context.word_vectors:
                return _from_file(context.word_vectors, pool.strings)
            codes = np.setdiff1d(reader._codes(pool), [PADDING])
            table = transformer.pretrained_model(*source).get_input_embeddings().weight
            return codes, table.detach().numpy()[codes]

        key = ("word vectors", context.word_vectors or (name, params["max_length"]))
        codes, vectors = pool.shared(key, look_up)
        seen, counts = np.unique(reader._codes(texts), return_counts=True)
        known = seen[(counts >= params["min_count"]) & (seen != PADDING)]
        _, among_known, among_found = np.intersect1d(known, codes, return_indices=True)
        if not len(among_known):
            raise ValueError(f"{context.word_vectors or name} has no word that the texts repeat")
        reduced = _main_directions(vectors[among_found], params["dimensions"])
        table = np.zeros((FIRST_KNOWN + len(known), reduced.shape[1]), dtype=np.float32)
        table[FIRST_KNOWN + among_known] = reduced
        return cls(params, windower, known), table

    def numbers(self, texts: Texts) -> NDArray:
        """Texts x `max_length`."""
        codes = self._codes(texts)
        places = np.searchsorted(self.known, codes).clip(max=len(self.known) - 1)
        numbers = np.where(self.known[places] == codes, FIRST_KNOWN + places, _UNKNOWN)
        return np.where(codes == PADDING, _NO_WORD, numbers)

    def characters_read(self, text: str) -> int:
        longest = self.params["max_length"]
        if self.windower:
            return self.windower.characters_read(text, longest)
        unread = next(islice(WORD.finditer(text), longest, None), None)
        return unread.start() if unread else len(text)

    def save(self) -> Files:
        files = {"vocabulary.safetensors": pack_arrays({"known": self.known})}
        if self.windower:
            files |= self.windower.save()
        return files

    @classmethod
    def restore(cls, params: Params, files: Files) -> "WordTable":
        windower = Windower.restore(files) if TOKENIZER_FILE in files else None
        return cls(params, windower, unpack_arrays(files["vocabulary.safetensors"])["known"])

    def _codes(self, texts: Texts) -> NDArray:
        longest = self.params["max_length"]

        def matrix(pool: Sequence[str]) -> NDArray:
            rows: Any = ([_hashed(w) for w in _words(text)[:longest]] for text in pool)
            if self.windower:
                rows = self.windower.token_ids(pool, longest)
            codes = np.full((len(pool), longest), PADDING, dtype=np.int32)
            for row, own in zip(codes, rows, strict=True):
                row[: len(own)] = own
            return codes

        source = self.params["encoder"] if self.windower else None
        return texts.per_text(("word codes", source, longest), matrix)


def _words(text: str) -> list[str]:
    return list(map(vector_key, WORD.findall(text)))


def _hashed(word: str) -> int:
    return zlib.crc32(word.encode()) >> 1


def _from_file(path: str, texts: Sequence[str]) -> tuple[NDArray, NDArray]:
    words, vectors = read_vectors(path, {word for text in texts for word in _words(text)})
    return np.array(list(map(_hashed, words))), vectors


def _main_directions(vectors: NDArray, count: int) -> NDArray:
    """Principal components, on one scale whatever the source."""
    centred = vectors - vectors.mean(axis=0)
    reduced = centred @ np.linalg.eigh(centred.T @ centred)[1][:, -count:]
    return reduced * (_SPREAD / (reduced.std() or 1))


class WordBody(nn.Module):
    """Gives positions x texts x `width`. Every text is filled up to the same length."""

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.words = nn.Embedding.from_pretrained(table, freeze=False, padding_idx=_NO_WORD)
        self.width = table.shape[1]

    def forward(self, numbers: Tensor) -> Tensor:
        return self.words(numbers.T)


class WordNetwork(NeuralLearner):
    """What `cnn`, `capsule` and `conv-seq2seq` share."""

    def new_body(self, table: Tensor) -> nn.Module:
        return WordBody(table)

    def prepare(self, texts: Texts) -> nn.Module:
        self.vocabulary, table = WordTable.fit(self.params, self.context, texts)
        return self.new_body(torch.tensor(table))

    def inputs(self, texts: Texts) -> NetworkInputs:
        numbers = torch.tensor(self.vocabulary.numbers(texts), device=self.device)
        return NetworkInputs(np.full(len(texts), numbers.shape[1]), lambda rows, _: numbers[rows])

    def characters_read(self, text: str) -> int:
        return self.vocabulary.characters_read(text)

    def save_preparation(self) -> Files:
        return self.vocabulary.save()

    def restore_preparation(self, files: Files) -> nn.Module:
        self.vocabulary = WordTable.restore(self.params, files)
        table = unpack_arrays(files["network.safetensors"])["body.words.weight"]
        return self.new_body(torch.zeros(table.shape))
