"""The one training loop. It needs torch and numpy alone."""

import math
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel

from taxotune.classifiers.batching import similar_lengths
from taxotune.classifiers.bert.graphs import Graphs, RecordingFailed
from taxotune.classifiers.deadline import DeadlineGuard
from taxotune.classifiers.devices import best_device
from taxotune.errors import Note

_WARM_UP_SHARE = 0.1
# Batches are cut from a sorted run of this many, which leaves little padding and still mixes rows.
_BATCHES_SORTED_TOGETHER = 50
_STEPS_BETWEEN_CHECKS = 200
# Each width of batch needs a graph of its own, so widths are rounded up to a multiple of this.
_WIDTH_STEP = 8
_TOKENS_SCORED_AT_ONCE = 2048
# A CPU gains nothing from more, and has no error to catch when its memory runs out.
_TOKENS_TRAINED_AT_ONCE = 1536
# Hopper cards prefer cuDNN's attention, which plans each new shape, and few batches share one.
_ATTENTION_KERNELS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def has_graphs(device: torch.device) -> bool:
    """Off unless asked for, since they have never been measured on a GPU."""
    return device.type == "cuda" and os.environ.get("TAXOTUNE_CUDA_GRAPHS") == "1"


@contextmanager
def mixed_precision(device: torch.device, *, on_cpu: bool = False) -> Iterator[None]:
    """Products in bfloat16: on a card that has it and, if `on_cpu`, on a CPU."""
    on_card = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    enabled = on_card or (on_cpu and device.type == "cpu")
    kernels = sdpa_kernel(_ATTENTION_KERNELS) if on_card else nullcontext()
    with torch.autocast(device.type, torch.bfloat16, enabled=enabled), kernels:
        yield


def plan_batches(
    lengths: NDArray, epochs: int, batch_size: int, seed: int, odds: NDArray | None = None
) -> list[NDArray]:
    """The rows of every update. With `odds`, each epoch is drawn with replacement by them."""
    random = np.random.default_rng(seed)
    batches = []
    for _ in range(epochs):
        if odds is None:
            rows = random.permutation(len(lengths))
        else:
            rows = random.choice(len(lengths), len(lengths), p=odds / odds.sum())
        runs = np.arange(len(rows)) // (batch_size * _BATCHES_SORTED_TOGETHER)
        rows = rows[np.lexsort((lengths[rows], runs))]
        batches += [
            rows[i : i + batch_size] for i in random.permutation(range(0, len(rows), batch_size))
        ]
    return batches


def batches_by_length(lengths: NDArray) -> Iterator[NDArray]:
    at_once = _TOKENS_SCORED_AT_ONCE * (8 if best_device().type == "cuda" else 1)
    return similar_lengths(lengths, at_once)


@dataclass
class Loop:
    """Runs planned updates, with a rate that warms up and then falls to zero at the last one."""

    network: nn.Module
    groups: list[dict[str, Any]]
    """Parameter groups for AdamW, each with its `lr` and `weight_decay`."""
    losses: Callable[[Tensor, int], Tensor]
    """From rows on the device, and the positions that hold the longest, to the loss of each."""
    batches: list[NDArray]
    lengths: NDArray
    clip_gradients: bool = False
    replayable: bool = False
    """Whether `losses` runs the same kernels for any rows, and never waits for the device."""
    bfloat16_on_cpu: bool = False
    step: int = 0
    pieces: int = 1
    """How many parts a batch is cut into, after memory ran out."""

    def __post_init__(self) -> None:
        self._trained = [parameter for group in self.groups for parameter in group["params"]]
        self._device = device = self._trained[0].device
        self._peak_rates = [group["lr"] for group in self.groups]
        # As a tensor, a rate can change between the replays of a graph.
        groups = [g | {"lr": torch.tensor(float(g["lr"]), device=device)} for g in self.groups]
        self.optimiser = torch.optim.AdamW(groups, fused=True, capturable=device.type == "cuda")
        sizes = list(map(len, self.batches))
        replays = self.replayable and has_graphs(device)
        self._rows = torch.tensor(np.concatenate(self.batches), device=device).split(sizes)
        unit = _WIDTH_STEP if replays else 1
        self._widths = [unit * math.ceil(self.lengths[rows].max() / unit) for rows in self.batches]
        self.graphs = Graphs(zip(sizes, self._widths, strict=True)) if replays else None
        self.loss = torch.zeros((), device=device)
        """That of the last update."""

    def run(
        self,
        share: float,
        deadline: float = math.inf,
        later_runs: int = 0,
        after_update: Callable[[], None] = lambda: None,
    ) -> None:
        work = [len(rows) * width for rows, width in zip(self.batches, self._widths, strict=True)]
        guard = DeadlineGuard(sum(work[self.step :]) + later_runs * sum(work), deadline)
        last = math.ceil(share * len(self.batches))
        self.network.train()
        while self.step < last:
            self._set_rates()
            self._update_within_memory(self._rows[self.step], self._widths[self.step])
            guard.step(work[self.step])
            self.step += 1
            # Reading the loss waits for the device, so it is done rarely.
            due = self.step == last or self.step % _STEPS_BETWEEN_CHECKS == 0
            if due and not self.loss.isfinite():
                raise FloatingPointError(f"training diverged by update {self.step}")
            after_update()

    def _set_rates(self) -> None:
        warm_up = math.ceil(_WARM_UP_SHARE * len(self.batches))
        total = len(self.batches)
        rate = min((self.step + 1) / warm_up, (total - self.step) / (total - warm_up + 1))
        for group, peak in zip(self.optimiser.param_groups, self._peak_rates, strict=True):
            group["lr"].fill_(rate * peak)

    def _update_within_memory(self, rows: Tensor, width: int) -> None:
        while True:
            try:
                if self.graphs:
                    return self.graphs.run(self._update, rows, width)
                return self._update(rows, width)
            except RecordingFailed as error:
                self.optimiser.zero_grad()
                self.graphs = None
                warnings.warn(
                    f"A CUDA graph could not be recorded ({error}), so training went on in plain "
                    "steps, which are slower. Unset TAXOTUNE_CUDA_GRAPHS to skip the attempt.",
                    Note,
                    stacklevel=1,
                )
            except torch.OutOfMemoryError:
                self.optimiser.zero_grad()
                if not self.step:
                    # Its moments may be half made.
                    self.optimiser.state.clear()
                if self.graphs:
                    self.graphs = None
                elif self.pieces < len(rows):
                    self.pieces *= 2
                else:
                    raise

    def _update(self, rows: Tensor, width: int) -> None:
        self.loss.zero_()
        at_once = _TOKENS_TRAINED_AT_ONCE if self._device.type == "cpu" else math.inf
        pieces = max(self.pieces, math.ceil(len(rows) * width / at_once))
        for piece in rows.tensor_split(min(pieces, len(rows))):
            with mixed_precision(self._device, on_cpu=self.bfloat16_on_cpu):
                loss = self.losses(piece, width).sum() / len(rows)
            loss.backward()
            self.loss += loss.detach()
        if self.clip_gradients:
            nn.utils.clip_grad_norm_(self._trained, 1.0, foreach=True)
        self.optimiser.step()
        self.optimiser.zero_grad()

    def progress(self) -> dict[str, Tensor]:
        """What `resume` needs, beside the network's own weights."""
        moments = self.optimiser.state_dict()["state"]
        return {"step": torch.tensor(self.step), "random": torch.get_rng_state()} | {
            f"{index}/{name}": value for index in moments for name, value in moments[index].items()
        }

    def resume(self, progress: dict[str, Tensor]) -> None:
        self.step = int(progress.pop("step"))
        torch.set_rng_state(progress.pop("random"))
        state = self.optimiser.state_dict()
        for key, value in progress.items():
            index, name = key.split("/")
            state["state"].setdefault(int(index), {})[name] = value
        self.optimiser.load_state_dict(state)
