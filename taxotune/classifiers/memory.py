"""Handing freed memory back to the system, where another worker can use it."""

import ctypes


def give_back_memory() -> None:
    """glibc keeps what a large tokenizer or a conversion has freed, which can be gigabytes."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)
