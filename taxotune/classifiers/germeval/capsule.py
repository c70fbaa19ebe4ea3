"""The `capsule` family: a class capsule for each label, whose length is that label's score."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from taxotune.classifiers.germeval.words import WordNetwork
from taxotune.classifiers.heads import label_weights
from taxotune.datasets.task import Task
from taxotune.search_spaces.ranges import Params

# The margin loss of Sabour, Frosst and Hinton: present above the first, absent below the second.
_PRESENT = 0.9
_ABSENT = 0.1
_WEIGHT_OF_ABSENT = 0.5
_TEXTS_THAT_FIT_A_CPU_CACHE = 8


def squash(vectors: Tensor, dim: int) -> Tensor:
    """The same directions, with lengths below 1."""
    squared = vectors.float().square().sum(dim=dim, keepdim=True)
    return vectors * (squared + 1e-8).sqrt() / (1 + squared)


def route(primary: Tensor, transforms: Tensor, rounds: int) -> Tensor:
    """Dynamic routing, from capsules x texts x size to texts x size x labels.

    `transforms` is capsules x primary size x class size x labels. Each primary capsule shares its
    vote out among the labels, and after each round gives more to those that agree with it.
    """
    votes = (primary @ transforms.flatten(2)).unflatten(2, transforms.shape[2:])
    fixed = votes.detach()
    agreement = votes.new_zeros(())
    total = (votes if rounds == 1 else fixed).sum(dim=0)
    for later_rounds in reversed(range(rounds - 1)):
        agreement = agreement + (fixed * squash(total, 1)).sum(dim=2, keepdim=True)
        # Scaled to a mean of 1, or else many labels would leave every capsule too short.
        shares = transforms.shape[3] * agreement.softmax(dim=3)
        total = (shares * (fixed if later_rounds else votes)).sum(dim=0)
    return squash(total, 1)


class _CapsuleHead(nn.Module):
    label_weights: Tensor

    def __init__(self, width: int, task: Task, params: Params, *, weighted: bool) -> None:
        super().__init__()
        self.params = params
        filters = params["filters"]
        primary = params["primary_capsules"] * params["primary_size"]
        self.trigrams = nn.Conv1d(width, filters, 3, padding=1)
        windows = math.ceil(params["max_length"] / params["window"])
        self.primary = nn.Sequential(
            nn.LayerNorm(filters * windows), nn.Linear(filters * windows, primary)
        )
        shape = (
            params["primary_capsules"],
            params["primary_size"],
            params["class_size"],
            len(task.tree),
        )
        self.transforms = nn.Parameter(0.01 * torch.randn(shape))
        weights = torch.tensor(label_weights(task, weighted=weighted))
        self.register_buffer("label_weights", weights, persistent=False)

    def forward(self, words: Tensor) -> Tensor:
        found = self.trigrams(words.permute(1, 2, 0)).relu()
        strongest = F.max_pool1d(found, self.params["window"], ceil_mode=True).flatten(1)
        primary = self.primary(strongest).unflatten(1, self.transforms.shape[:2]).transpose(0, 1)
        # Halved, since at first a step moves all of a label's many weights one way.
        primary = squash(primary, 2) / 2
        parts = primary.split(_TEXTS_THAT_FIT_A_CPU_CACHE, dim=1) if primary.is_cpu else [primary]
        rounds = self.params["routing_rounds"]
        return torch.cat([route(part, self.transforms, rounds) for part in parts]).norm(dim=1)

    def losses(self, words: Tensor, targets: Tensor) -> Tensor:
        lengths = self(words)
        too_short = self.label_weights * (_PRESENT - lengths).relu().square()
        too_long = _WEIGHT_OF_ABSENT * (lengths - _ABSENT).relu().square()
        return (targets * too_short + (1 - targets) * too_long).sum(dim=1)

    def predict(self, words: Tensor) -> Tensor:
        return self(words).log()


class Capsule(WordNetwork):
    replayable = True

    def new_head(self, width: int, *, weighted: bool) -> Any:
        return _CapsuleHead(width, self.task, self.params, weighted=weighted)
