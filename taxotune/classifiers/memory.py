"""Handing freed memory back to the system, where another worker can use it."""

import ctypes
import os


def give_back_memory() -> None:
    """glibc keeps what a large tokenizer or a conversion has freed, which can be gigabytes."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def keep_few_kernels() -> None:
    """oneDNN keeps buffers for each of 1,024 shapes, and few batches of texts share a shape.

    It reads these as it runs its first product, and without them grows by a gigabyte.
    """
    for name in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(name, "64")
