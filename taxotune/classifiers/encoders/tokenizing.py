"""From texts to windows of tokens, for every family that has an encoder. It needs no torch."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache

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
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            part = [self._gap + text for text in texts[start : start + _TEXTS_AT_ONCE]]
            for encoding in self.tokenizer.encode_batch_fast(part, add_special_tokens=False):
                own = encoding.ids[index * room : (index + 1) * room]
                yield (*self.before, *own, *self.after)

    def windows(self, texts: Sequence[str], length: int, index: int) -> list[Window | None]:
        """What an encoder can take of `token_ids`: `None` where the text ends before the window."""
        found = self.token_ids(texts, length, index)
        if index == 0:
            return [window or _EMPTY_TEXT for window in found]
        added = len(self.before) + len(self.after)
        return [window if len(window) > added else None for window in found]

    def token_matrix(self, texts: Sequence[str], length: int) -> NDArray[np.int32]:
        """First windows, as texts x positions x (token id, whether it is part of the text).

        Both are `PADDING` past the end of a window.
        """
        windows = list(self.token_ids(texts, length))
        longest = max(len(window or _EMPTY_TEXT) for window in windows)
        matrix = np.full((len(windows), longest, 2), PADDING, dtype=np.int32)
        for row, window in zip(matrix, windows, strict=True):
            ids = window or _EMPTY_TEXT
            row[: len(ids), 0] = ids
            row[: len(ids), 1] = 0
            row[len(self.before) : len(window) - len(self.after), 1] = 1
        return matrix

    def spans(self, text: str, length: int) -> list[Span]:
        """Where the first window's own tokens stand in the text. They follow `before`."""
        return self._all_spans(text)[: self._room(length)]

    def characters_read(self, text: str, length: int, windows: int = 1) -> int:
        spans = self._all_spans(text)
        read = self._room(length) * windows
        return spans[read - 1][1] if len(spans) > read else len(text)

    def _all_spans(self, text: str) -> list[Span]:
        offsets = self.tokenizer.encode(self._gap + text, add_special_tokens=False).offsets
        gap = len(self._gap)
        return [(max(0, start - gap), end - gap) for start, end in offsets]

    def _room(self, length: int) -> int:
        return max(1, length - len(self.before) - len(self.after))


def token_counts(tokens: NDArray) -> NDArray:
    """The length of each row of a `token_matrix`."""
    return (tokens[:, :, 0] != PADDING).sum(axis=1)


def named_inputs(tokens: NDArray) -> dict[str, NDArray[np.int64]]:
    """A `token_matrix`, or one row of it, as Hugging Face's tokenizers give it in any language."""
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
