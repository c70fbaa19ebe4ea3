"""Recognising texts without keeping them."""

import zlib
from base64 import b64decode, b64encode
from functools import lru_cache

import numpy as np

from taxotune.corpus.spelling import match_key

_STORED = np.dtype("<u4")


def fingerprint(text: str) -> int:
    """Four bytes: too few to give a text back, and enough that two texts seldom share them."""
    # A CSV output may have put an apostrophe in front, on the text's way to being labelled.
    return zlib.crc32(match_key(text.lstrip("'")).encode(errors="replace"))


@lru_cache(maxsize=2)
def packed(texts: tuple[str, ...]) -> str:
    """Cached, since all the models of a sweep have the same training and test texts."""
    return b64encode(np.array(sorted(set(map(fingerprint, texts))), _STORED).tobytes()).decode()


def unpacked(stored: str) -> set[int]:
    return set(np.frombuffer(b64decode(stored), _STORED).tolist())
