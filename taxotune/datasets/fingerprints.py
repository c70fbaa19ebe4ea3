"""Recognising texts without keeping them."""

import zlib
from base64 import b64decode

import numpy as np

from taxotune.datasets.spelling import match_key

_STORED = np.dtype("<u4")


def fingerprint(text: str) -> int:
    """Four bytes, which two texts seldom share. A text can be guessed from them, so none ships."""
    # A CSV output may have put an apostrophe in front, on the text's way to being labelled.
    return zlib.crc32(match_key(text.lstrip("'")).encode(errors="replace"))


def unpacked(stored: str) -> set[int]:
    return set(np.frombuffer(b64decode(stored), _STORED).tolist())
