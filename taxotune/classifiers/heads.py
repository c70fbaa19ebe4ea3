"""Heads: from one vector a text to a score for every node, each with its own loss.

Targets are floats, texts x columns of `task.tree`. A loss has one value for each text.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from taxotune.datasets.task import Task
from taxotune.datasets.taxonomy import ROOT

_LEVEL_WIDTH = 256
_BERT_SPREAD = 0.02
_LOGITS_PER_COSINE = 20.0
_IMPOSSIBLE = -1e4
_HEAVIEST_WEIGHT = 10.0


def label_weights(task: Task, *, weighted: bool) -> np.ndarray:
    rarity = np.exp(-0.5 * task.log_frequency).clip(max=_HEAVIEST_WEIGHT)
    return rarity if weighted else np.ones_like(rarity)


class Centres(nn.Module):
    """A logit for each node: a multiple of the cosine between a text and the node's centre."""

    mean: Tensor

    def __init__(self, width: int, nodes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(nodes, width))
        # Some encoders put all texts close together, so angles are taken from their mean.
        self.register_buffer("mean", torch.zeros(width))

    def forward(self, vectors: Tensor) -> Tensor:
        return _LOGITS_PER_COSINE * F.normalize(vectors - self.mean, dim=-1) @ self.weight.T


class Head(nn.Module):
    """The flat head: a sigmoid for each node or, for one path a text, a softmax over leaves."""

    parents: Tensor
    leaves: Tensor
    lineage: Tensor
    on_path: Tensor
    label_weights: Tensor

    def __init__(self, width: int, task: Task, *, weighted: bool, centred: bool = False) -> None:
        """A `centred` head is meant for `start_at_centres`. Any other starts at zero."""
        super().__init__()
        self.task = task
        tree = task.tree
        self.project = self._projection(width, centred=centred)
        self.centres = Centres(width, len(tree)) if centred else None
        for name, array in {
            # The root is the column after the last, so that it can be scattered into.
            "parents": np.where(tree.parents == ROOT, len(tree), tree.parents),
            "leaves": tree.leaves,
            "lineage": tree.lineage,
            "on_path": np.arange(len(tree.levels)) < tree.depths[:, None],
            "label_weights": label_weights(task, weighted=weighted),
        }.items():
            self.register_buffer(name, torch.tensor(array), persistent=False)
        # Starting at each label's base rate spares a short run from having to learn it.
        self.bias = nn.Parameter(torch.tensor(self._base_logits(), dtype=torch.float32))

    @property
    def sigmoids(self) -> bool:
        return not self.task.single_path

    def forward(self, vectors: Tensor) -> Tensor:
        layers = (layer for layer in (self.project, self.centres) if layer is not None)
        return sum((layer(vectors).float() for layer in layers), self.bias)

    def start_at_random(self) -> None:
        """As BERT's own classifier does. At its low rate, a head at zero hardly moves."""
        for parameter in self.parameters():
            nn.init.normal_(parameter, std=_BERT_SPREAD if parameter.ndim > 1 else 0)

    def losses(self, vectors: Tensor, targets: Tensor) -> Tensor:
        # In training a body may give several views of each text, stacked in front.
        views = self(vectors).reshape(-1, *targets.shape)
        return torch.stack([self.loss(view, targets) for view in views]).sum(dim=0)

    def predict(self, vectors: Tensor) -> Tensor:
        return self.log_scores(self(vectors))

    def loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        if self.sigmoids:
            return self._node_losses(logits, targets).sum(dim=1)
        weights = targets[:, self.leaves] @ self.label_weights[self.leaves]
        return weights * self._path_loss(logits, targets)

    def log_scores(self, logits: Tensor) -> Tensor:
        """Log probabilities; for one path a text, only the leaves' count, up to a constant."""
        return logits if self.task.single_path else F.logsigmoid(logits)

    def _projection(self, width: int, *, centred: bool) -> nn.Module | None:
        return None if centred else zero_linear(width, len(self.task.tree))

    def _base_logits(self) -> np.ndarray:
        counts = self.task.positive_counts.astype(float)
        return np.log(counts / counts[self.task.tree.levels[0]].sum())

    def _node_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(
            logits, targets, pos_weight=self.label_weights, reduction="none"
        )

    def _path_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        leaf_logits = self.log_scores(logits)[:, self.leaves]
        return F.cross_entropy(leaf_logits, targets[:, self.leaves], reduction="none")

    def _down_the_path(self, values: Tensor) -> Tensor:
        return (values[:, self.lineage] * self.on_path).sum(dim=2)


class LevelHead(Head):
    """One classifier for each level, with a hidden layer of its own."""

    def _projection(self, width: int, *, centred: bool) -> nn.Module:
        return _PerLevel(width, self.task)

    def log_scores(self, logits: Tensor) -> Tensor:
        if not self.task.single_path:
            return F.logsigmoid(logits)
        # Each level's softmax has one more outcome, at logit 0: the path ended above it. Up to
        # a constant, the levels' log probabilities then add up to the logits along a path.
        return self._down_the_path(logits)

    def _path_loss(self, logits: Tensor, targets: Tensor) -> Tensor:
        depths = self.on_path.sum(dim=1)
        totals = [
            F.pad(logits.masked_fill(depths != depth, _IMPOSSIBLE), (0, 1)).logsumexp(dim=1)
            for depth in range(1, len(self.task.tree.levels) + 1)
        ]
        return torch.stack(totals).sum(dim=0) - (logits * targets).sum(dim=1)


class ConditionalHead(Head):
    """A node learns where its parent is true, and probabilities multiply down the path."""

    def _base_logits(self) -> np.ndarray:
        counts = self.task.positive_counts.astype(float)
        tree = self.task.tree
        return np.log(counts / np.append(counts, counts[tree.levels[0]].sum())[tree.parents])

    def _node_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        parent_is_true = F.pad(targets, (0, 1), value=1)[:, self.parents]
        return super()._node_losses(logits, targets) * parent_is_true

    def log_scores(self, logits: Tensor) -> Tensor:
        if not self.task.single_path:
            return self._down_the_path(F.logsigmoid(logits))
        parents = self.parents.expand_as(logits)
        by_parent = F.pad(torch.zeros_like(logits), (0, 1))
        largest = _largest_at(parents, logits.detach(), like=by_parent)
        shifted = logits - largest[:, self.parents]
        totals = by_parent.scatter_add(1, parents, shifted.exp())
        return self._down_the_path(shifted - totals[:, self.parents].log())


class MaxHead(Head):
    """A parent scores at least as high as its children: it takes the maximum of its subtree."""

    sigmoids = True

    def _node_losses(self, logits: Tensor, targets: Tensor) -> Tensor:
        # A true parent must not be satisfied by a false child, so it sees true nodes only.
        among_true = self._subtree_max(logits.masked_fill(targets == 0, _IMPOSSIBLE))
        constrained = torch.where(targets == 1, among_true, self._subtree_max(logits))
        return super()._node_losses(constrained, targets)

    def log_scores(self, logits: Tensor) -> Tensor:
        return F.logsigmoid(self._subtree_max(logits))

    def _subtree_max(self, logits: Tensor) -> Tensor:
        ancestors = self.lineage.flatten().expand(logits.shape[0], -1)
        offered = logits[:, :, None].expand(-1, -1, self.lineage.shape[1]).flatten(1)
        return _largest_at(ancestors, offered, like=logits)


def _largest_at(columns: Tensor, values: Tensor, like: Tensor) -> Tensor:
    # ONNX has no reduction that leaves out the first value, so that is the lowest one.
    return torch.full_like(like, -torch.inf).scatter_reduce(1, columns, values, "amax")


class _PerLevel(nn.Module):
    order: Tensor

    def __init__(self, width: int, task: Task) -> None:
        super().__init__()
        self.levels = nn.ModuleList(
            nn.Sequential(
                nn.Linear(width, _LEVEL_WIDTH), nn.GELU(), zero_linear(_LEVEL_WIDTH, len(level))
            )
            for level in task.tree.levels
        )
        order = torch.tensor(np.concatenate(task.tree.levels).argsort())
        self.register_buffer("order", order, persistent=False)

    def forward(self, vectors: Tensor) -> Tensor:
        return torch.cat([level(vectors) for level in self.levels], dim=-1)[..., self.order]


def zero_linear(inputs: int, outputs: int) -> nn.Linear:
    layer = nn.Linear(inputs, outputs, bias=False)
    nn.init.zeros_(layer.weight)
    return layer


HEADS = {"flat": Head, "level": LevelHead, "conditional": ConditionalHead, "max": MaxHead}
