"""Leaving parts of an encoder as they are, and spending no time on them in a step."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from taxotune.classifiers.bert.loop import batches_by_length, mixed_precision
from taxotune.classifiers.deadline import DeadlineGuard
from taxotune.classifiers.devices import within_memory
from taxotune.classifiers.encoders import transformer
from taxotune.classifiers.encoders.tokenizing import PADDING, token_counts
from taxotune.search_spaces.processor import gains_by_bfloat16


def freeze(model: Any, lowest_layers: int, *, train_word_vectors: bool) -> None:
    depth = model.config.num_hidden_layers
    stacks = (m for m in model.modules() if isinstance(m, nn.ModuleList) and len(m) == depth)
    layers = next(stacks, None)
    if lowest_layers and layers is not None:
        model.requires_grad_(False)
        layers[lowest_layers:].requires_grad_(True)
    model.get_input_embeddings().requires_grad_(train_word_vectors)


def states_below(
    model: Any, tokens: NDArray, layers: int, deadline: float
) -> tuple[NDArray, NDArray]:
    """Each token's state after the lowest `layers`, text after text, and where each text starts."""
    lengths = token_counts(tokens)
    starts = np.cumsum(lengths) - lengths
    states = np.empty((lengths.sum(), model.config.hidden_size), dtype=np.float16)
    model.eval()

    @torch.no_grad()
    def states_of(rows: NDArray) -> NDArray:
        batch = torch.tensor(tokens[rows, : lengths[rows].max()], device=model.device)
        with mixed_precision(model.device, on_cpu=gains_by_bfloat16(states.shape[1])):
            return transformer.hidden_states(model, batch, slice(layers)).half().cpu().numpy()

    guard = DeadlineGuard(lengths.sum(), deadline)
    for batch in batches_by_length(lengths):
        for rows, found in within_memory(batch, states_of):
            for start, length, own in zip(starts[rows], lengths[rows], found, strict=True):
                states[start : start + length] = own[:length]
        guard.step(lengths[batch].sum())
    return states, starts


def reader_of(
    states: NDArray, starts: NDArray, device: torch.device
) -> Callable[[Tensor, int], Tensor]:
    """Batches of `states_below`. Past a text's end stand other texts' states, under its mask."""
    # An array in Ray's object store is read-only, and a copy for each trial would be large.
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        kept = torch.from_numpy(states).to(device)
    first = torch.tensor(starts, device=device)

    def read(rows: Tensor, width: int) -> Tensor:
        places = first[rows, None] + torch.arange(width, device=device)
        return kept[places.clamp(max=len(kept) - 1)].float()

    return read


class _UsedWordVectors(nn.Module):
    slots: Tensor
    used: Tensor

    def __init__(self, every: nn.Embedding, used: Tensor) -> None:
        super().__init__()
        self.every = every.requires_grad_(False)
        self.embedding_dim = every.embedding_dim
        self.trained = nn.Parameter(every.weight[used])
        slots = torch.full((every.num_embeddings,), -1).index_put((used,), torch.arange(len(used)))
        self.register_buffer("slots", slots, persistent=False)
        self.register_buffer("used", used, persistent=False)

    def forward(self, ids: Tensor) -> Tensor:
        slots = self.slots[ids]
        trained = nn.functional.embedding(slots.clamp(min=0), self.trained)
        return trained.where(slots[..., None] >= 0, self.every(ids))


def train_used_word_vectors_only(model: Any, tokens: NDArray) -> None:
    """The others get no gradient, yet can be most of the weights that every update goes over."""
    used = np.setdiff1d(tokens[:, :, 0], [PADDING]).astype(np.int64)
    model.set_input_embeddings(_UsedWordVectors(model.get_input_embeddings(), torch.tensor(used)))


def put_word_vectors_back(model: Any) -> None:
    vectors = model.get_input_embeddings()
    if isinstance(vectors, _UsedWordVectors):
        vectors.every.weight[vectors.used] = vectors.trained.detach()
        model.set_input_embeddings(vectors.every)
