"""The one training loop. It needs torch and numpy alone."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from taxotune.trainables.pace import Pace

_WARM_UP_SHARE = 0.1
# Batches are cut from a sorted run of this many, which leaves little padding and still mixes rows.
_BATCHES_SORTED_TOGETHER = 50
_STEPS_BETWEEN_CHECKS = 200


def best_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def mixed_precision(device: torch.device) -> torch.autocast:
    fast = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=fast)


def plan_batches(
    lengths: NDArray, epochs: int, batch_size: int, seed: int, odds: NDArray | None = None
) -> list[NDArray]:
    """The rows of every update. With `odds`, each epoch is drawn with replacement by them."""
    random, batches = np.random.default_rng(seed), []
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


@dataclass
class Loop:
    """Runs planned updates, with a rate that warms up and then falls to zero at the last one."""

    network: nn.Module
    groups: Iterable[dict[str, Any]]
    """Parameter groups for AdamW, each with its `lr` and `weight_decay`."""
    losses: Callable[[NDArray], Tensor]
    """From rows to the loss of each."""
    batches: list[NDArray]
    lengths: NDArray
    clip_gradients: bool = False
    step: int = 0
    pieces: int = 1
    """How many parts a batch is cut into, after memory ran out."""

    def __post_init__(self) -> None:
        self.optimiser = torch.optim.AdamW(self.groups, fused=True)
        self._peak_rates = [group["lr"] for group in self.optimiser.param_groups]
        self._trained = [p for group in self.optimiser.param_groups for p in group["params"]]

    def run(
        self,
        share: float,
        deadline: float = math.inf,
        later_runs: int = 0,
        after_update: Callable[[], None] = lambda: None,
    ) -> None:
        work = [len(rows) * self.lengths[rows].max() for rows in self.batches]
        pace = Pace(sum(work[self.step :]) + later_runs * sum(work), deadline)
        last = math.ceil(share * len(self.batches))
        self.network.train()
        while self.step < last:
            loss = self._update(self.batches[self.step])
            pace.step(work[self.step])
            self.step += 1
            # Reading the loss waits for the device, so it is done rarely.
            if (
                self.step == last or self.step % _STEPS_BETWEEN_CHECKS == 0
            ) and not loss.isfinite():
                raise FloatingPointError(f"training diverged by update {self.step}")
            after_update()

    def _update(self, rows: NDArray) -> Tensor:
        warm_up, total = math.ceil(_WARM_UP_SHARE * len(self.batches)), len(self.batches)
        rate = min((self.step + 1) / warm_up, (total - self.step) / (total - warm_up + 1))
        for group, peak in zip(self.optimiser.param_groups, self._peak_rates, strict=True):
            group["lr"] = rate * peak
        while True:
            self.optimiser.zero_grad()
            try:
                loss = self._accumulate(rows)
                break
            except torch.OutOfMemoryError:
                if self.pieces >= len(rows):
                    raise
                self.pieces *= 2
        if self.clip_gradients:
            nn.utils.clip_grad_norm_(self._trained, 1.0, foreach=True)
        self.optimiser.step()
        return loss

    def _accumulate(self, rows: NDArray) -> Tensor:
        for piece in np.array_split(rows, min(self.pieces, len(rows))):
            with mixed_precision(self._trained[0].device):
                loss = self.losses(piece).sum() / len(rows)
            loss.backward()
        return loss.detach()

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
