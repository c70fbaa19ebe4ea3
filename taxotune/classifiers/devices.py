"""Whether torch runs on the CPU or on a GPU. It imports torch only once that is asked."""

import os
import socket
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from numpy.typing import NDArray

from taxotune.errors import InputError, Note, unknown_name

if TYPE_CHECKING:
    import torch

T = TypeVar("T")
# In the environment, so that the processes of a command agree.
_VARIABLE = "TAXOTUNE_DEVICE"
_CHOICES = ("auto", "cpu", "cuda")


def chosen_device() -> str:
    given = os.environ.get(_VARIABLE, "").strip().casefold() or "auto"
    if given not in _CHOICES:
        raise unknown_name("device", given, _CHOICES)
    return given


@contextmanager
def running_on(device: str | None) -> Iterator[None]:
    """`None` leaves the choice as it is."""
    before = os.environ.get(_VARIABLE)
    os.environ[_VARIABLE] = device or before or "auto"
    try:
        chosen_device()
        yield
    finally:
        del os.environ[_VARIABLE]
        if before is not None:
            os.environ[_VARIABLE] = before


def best_device() -> "torch.device":
    import torch

    chosen = chosen_device()
    if chosen == "cpu" or (chosen == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    fault = cuda_fault()
    if not fault:
        return torch.device("cuda")
    if chosen == "cuda":
        remedy = "Install a torch that fits the card, or give --device cpu."
        raise InputError(f"{_no_gpu(fault)}. {remedy}")
    warnings.warn(note_on_falling_back(fault), Note, stacklevel=1)
    return torch.device("cpu")


def note_on_falling_back(fault: str) -> str:
    return f"{_no_gpu(fault)}, so it runs on the CPU."


def _no_gpu(fault: str) -> str:
    return f"torch cannot use a GPU on {socket.gethostname()} ({fault})"


def hide_cards() -> None:
    """Ray leaves every card visible to an actor that asked for none."""
    os.environ |= {"CUDA_VISIBLE_DEVICES": "", _VARIABLE: "cpu"}


@cache
def cuda_fault() -> str:
    """Why no kernel runs; empty if one does. A card can be listed and still be too old."""
    import torch

    try:
        torch.ones(1, device="cuda").add(1).item()
    # A build without CUDA fails an assertion.
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().partition("\n")[0]
    return ""


def within_memory(rows: NDArray, work: Callable[[NDArray], T]) -> Iterator[tuple[NDArray, T]]:
    """`work` on all of `rows`, or on ever smaller parts where the card's memory runs out."""
    import torch

    parts = [rows]
    while parts:
        part = parts.pop()
        try:
            found = work(part)
        except torch.OutOfMemoryError:
            if len(part) == 1:
                raise
            parts += reversed(np.array_split(part, 2))
        else:
            yield part, found
