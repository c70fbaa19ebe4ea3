"""From texts to windows of tokens, for every family that has an encoder. It needs no torch."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from taxotune.datasets.rows import Span

Window = tuple[int, ...]
PADDING = -1
TOKENIZER_FILE = "tokenizer.json"
_TEXTS_AT_ONCE = 1000
# Tokenizers that add no special tokens give nothing for an empty text, and an encoder needs one.
_EMPTY_TEXT: Window = (0,)


@lru_cache(maxsize=2)
def tokenizer_from(tokenizer_json: str) -> Tokenizer:
    """It is never changed, so that threads and models can share it. One can take 250 MB."""
    tokenizer = Tokenizer.from_str(tokenizer_json)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    # A text that says "[SEP]" is just text.
    tokenizer.encode_special_tokens = True
    return tokenizer


class Windows(NamedTuple):
    """The windows of some texts, text after text."""

    tokens: NDArray[np.int32]
    """Windows x positions x (token id, whether it is part of the text).

    Both are `PADDING` past the end of a window.
    """
    counts: NDArray[np.intp]
    """How many each text has."""

    @property
    def firsts(self) -> NDArray[np.intp]:
        return np.cumsum(self.counts) - self.counts

    def places(self, texts: NDArray[np.intp]) -> NDArray[np.intp]:
        """Where the windows of these texts stand."""
        counts = self.counts[texts]
        shifts = self.firsts[texts] - (np.cumsum(counts) - counts)
        return shifts.repeat(counts) + np.arange(counts.sum())

    def take(self, texts: NDArray[np.intp]) -> "Windows":
        return Windows(self.tokens[self.places(texts)], self.counts[texts])

    def joined(self, vectors: NDArray, log_weights: NDArray) -> NDArray:
        """From a vector for each window to their weighted mean for each text."""
        largest = np.maximum.reduceat(log_weights, self.firsts).repeat(self.counts)
        weights = np.exp(log_weights - largest)[:, None]
        totals = np.add.reduceat(weights, self.firsts)
        return np.add.reduceat(weights * vectors, self.firsts) / totals


class Windower:
    """Cuts texts into windows. Each holds `before`, some of the text's own tokens, and `after`.

    The tokenizer could cut them itself, but only by a setting that all threads would share.
    """

    def __init__(self, tokenizer: Tokenizer, prompt: str = "") -> None:
        """`tokenizer` comes from `tokenizer_from`."""
        self.tokenizer = tokenizer
        probe = tokenizer.encode("a")
        own = [place for place, part in enumerate(probe.sequence_ids) if part is not None]
        prompt_ids = tokenizer.encode(prompt.rstrip(), add_special_tokens=False).ids
        # Byte-level tokenizers join a space to the word after it.
        self._gap = prompt[len(prompt.rstrip()) :]
        self.before = (*probe.ids[: own[0]], *prompt_ids)
        self.after = tuple(probe.ids[own[-1] + 1 :])

    @classmethod
    def restore(cls, files: Mapping[str, bytes], prompt: str = "") -> "Windower":
        return cls(tokenizer_from(files[TOKENIZER_FILE].decode()), prompt)

    def save(self) -> dict[str, bytes]:
        return {TOKENIZER_FILE: self.tokenizer.to_str().encode()}

    def token_ids(self, texts: Sequence[str], length: int, index: int = 0) -> Iterator[Window]:
        """Each text's window number `index`, even where the text has no token left for it."""
        room = self._room(length)
        for ids in self._own_ids(texts):
            yield (*self.before, *ids[index * room : (index + 1) * room], *self.after)

    def windows(self, texts: Sequence[str], length: int, index: int) -> list[Window | None]:
        """What an encoder can take of `token_ids`: `None` where the text ends before the window."""
        found = self.token_ids(texts, length, index)
        if index == 0:
            return [window or _EMPTY_TEXT for window in found]
        added = len(self.before) + len(self.after)
        return [window if len(window) > added else None for window in found]

    def cut(self, texts: Sequence[str], length: int, most: int | None = None) -> Windows:
        """Each text's first `most` windows, or all."""
        room = self._room(length)
        parts = []
        counts = []
        for ids in self._own_ids(texts):
            starts = range(0, len(ids) or 1, room)[:most]
            parts += [np.array(ids[start : start + room], np.int32) for start in starts]
            counts.append(len(starts))
        longest = max(1, len(self.before) + max(map(len, parts)) + len(self.after))
        matrix = np.full((len(parts), longest, 2), PADDING, dtype=np.int32)
        for row, own in zip(matrix, parts, strict=True):
            window = (*self.before, *own.tolist(), *self.after) or _EMPTY_TEXT
            row[: len(window), 0] = window
            row[: len(window), 1] = 0
            row[len(self.before) : len(self.before) + len(own), 1] = 1
        return Windows(matrix, np.array(counts))

    def spans(self, text: str, length: int, windows: int | None = None) -> list[Span]:
        """Where the own tokens of the first `windows` windows, or of all, stand in the text."""
        return self._all_spans(text)[: windows and windows * self._room(length)]

    def passages(self, text: str, length: int) -> list[Span]:
        """The part of the text that each window holds."""
        room = self._room(length)
        ends = [end for _, end in self._all_spans(text)[room - 1 : -1 : room]]
        return list(pairwise([0, *ends, len(text)]))

    def characters_read(self, text: str, length: int, windows: int | None = 1) -> int:
        return len(text) if windows is None else self.passages(text, length)[:windows][-1][1]

    def _own_ids(self, texts: Sequence[str]) -> Iterator[list[int]]:
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            part = [self._gap + text for text in texts[start : start + _TEXTS_AT_ONCE]]
            for encoding in self.tokenizer.encode_batch_fast(part, add_special_tokens=False):
                yield encoding.ids

    def _all_spans(self, text: str) -> list[Span]:
        offsets = self.tokenizer.encode(self._gap + text, add_special_tokens=False).offsets
        gap = len(self._gap)
        return [(max(0, start - gap), end - gap) for start, end in offsets]

    def _room(self, length: int) -> int:
        return max(1, length - len(self.before) - len(self.after))


def token_counts(tokens: NDArray) -> NDArray:
    """The length of each row of `Windows.tokens`."""
    return (tokens[:, :, 0] != PADDING).sum(axis=1)


def named_inputs(tokens: NDArray) -> dict[str, NDArray[np.int64]]:
    """`Windows.tokens`, or one row of it, as Hugging Face's tokenizers give it in any language."""
    ids = tokens[..., 0].astype(np.int64)
    return {
        "input_ids": np.maximum(ids, 0),
        "attention_mask": (ids != PADDING).astype(np.int64),
        "special_tokens_mask": (tokens[..., 1] != 1).astype(np.int64),
    }


def padded(windows: Sequence[Window]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Token ids, filled up with 0, and the mask of those that are there."""
    lengths = np.array([len(window) for window in windows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, dtype=np.int64)
    ids[mask] = np.concatenate(windows)
    return ids, mask
