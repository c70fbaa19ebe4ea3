"""Cutting texts into windows of tokens that an encoder can take."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

Window = tuple[int, ...]
_TEXTS_AT_ONCE = 1000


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
    def __init__(self, tokenizer_json: str, prompt: str) -> None:
        self.tokenizer = tokenizer = tokenizer_from(tokenizer_json)
        probe = tokenizer.encode("a")
        own = [place for place, part in enumerate(probe.sequence_ids) if part is not None]
        prompt_ids = tokenizer.encode(prompt.rstrip(), add_special_tokens=False).ids
        # Byte-level tokenizers join a space to the word after it.
        self._gap = prompt[len(prompt.rstrip()) :]
        self.before, self.after = (*probe.ids[: own[0]], *prompt_ids), (*probe.ids[own[-1] + 1 :],)

    def windows(self, texts: Sequence[str], length: int, index: int) -> list[Window | None]:
        """Each text's window number `index`, or `None` where the text ends before it."""
        room, found = self._room(length), list[Window | None]()
        for start in range(0, len(texts), _TEXTS_AT_ONCE):
            part = [self._gap + text for text in texts[start : start + _TEXTS_AT_ONCE]]
            for encoding in self.tokenizer.encode_batch_fast(part, add_special_tokens=False):
                own = encoding.ids[index * room : (index + 1) * room]
                # Tokenizers that add no special tokens give nothing for an empty text.
                window = (*self.before, *own, *self.after) or (0,)
                found.append(window if own or not index else None)
        return found

    def characters_read(self, text: str, length: int, windows: int) -> int:
        offsets = self.tokenizer.encode(self._gap + text, add_special_tokens=False).offsets
        read = self._room(length) * windows
        return offsets[read - 1][1] - len(self._gap) if len(offsets) > read else len(text)

    def _room(self, length: int) -> int:
        return max(1, length - len(self.before) - len(self.after))


def padded(windows: Sequence[Window]) -> tuple[NDArray[np.int64], NDArray[np.bool_]]:
    """Token ids, filled up with 0, and the mask of those that are there."""
    lengths = np.array([len(window) for window in windows])
    mask = np.arange(lengths.max()) < lengths[:, None]
    ids = np.zeros(mask.shape, dtype=np.int64)
    ids[mask] = np.concatenate(windows)
    return ids, mask
