"""The `cnn` family: convolutions over word vectors, for all labels or for each parent's."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from taxotune.classifiers.germeval.words import WordBody, WordNetwork
from taxotune.classifiers.heads import ConditionalHead, zero_linear
from taxotune.datasets.task import Task
from taxotune.search_spaces.germeval import CNN_WINDOWS

_WORTH_DESCENDING = 0.02


class _Convolutions(nn.Module):
    """From positions x texts x inputs to each filter's strongest answer in each text."""

    def __init__(self, inputs: int, filters: int) -> None:
        super().__init__()
        self.windows = nn.ModuleList(nn.Conv1d(inputs, filters, size) for size in CNN_WINDOWS)
        self.width = filters * len(CNN_WINDOWS)

    def forward(self, words: Tensor) -> Tensor:
        channels = words.permute(1, 2, 0).contiguous()
        return torch.cat([window(channels).max(dim=2)[0] for window in self.windows], dim=1).relu()


class _GlobalBody(WordBody):
    def __init__(self, table: Tensor, filters: int) -> None:
        super().__init__(table)
        self.convolutions = _Convolutions(self.width, filters)
        self.width = self.convolutions.width

    def forward(self, numbers: Tensor) -> Tensor:
        return self.convolutions(super().forward(numbers))


class _LocalHead(ConditionalHead):
    """A network for each parent. It learns from that parent's texts, and reads only likely ones."""

    project: Any

    def __init__(self, width: int, task: Task, filters: int, *, weighted: bool) -> None:
        self._filters = filters
        super().__init__(width, task, weighted=weighted)

    def _projection(self, width: int, *, centred: bool) -> nn.Module:
        def network(children: int) -> nn.Module:
            convolutions = _Convolutions(width, self._filters)
            return nn.Sequential(convolutions, zero_linear(convolutions.width, children))

        groups = self.task.tree.children
        return nn.ModuleDict({str(parent): network(len(own)) for parent, own in groups.items()})

    def losses(self, vectors: Tensor, targets: Tensor) -> Tensor:
        logits = self.bias.repeat(len(targets), 1)
        self._add(logits, vectors, self.task.tree.children, targets.bool())
        return self.loss(logits, targets)

    def predict(self, vectors: Tensor) -> Tensor:
        logits = self.bias.repeat(vectors.shape[1], 1)
        tree = self.task.tree
        for level in tree.levels:
            likely = self.log_scores(logits).exp() > _WORTH_DESCENDING
            self._add(logits, vectors, np.unique(tree.parents[level]).tolist(), likely)
        return self.log_scores(logits)

    def _add(self, logits: Tensor, words: Tensor, parents: Iterable[int], under: Tensor) -> None:
        # The extra last column is the one that the root (-1) indexes.
        has_parent = np.pad(under.cpu().numpy(), ((0, 0), (0, 1)), constant_values=True)
        rows = {parent: np.flatnonzero(has_parent[:, parent]) for parent in parents}
        rows = {parent: own for parent, own in rows.items() if len(own)}
        if not rows:
            return
        sizes = [len(own) for own in rows.values()]
        texts = words[:, np.concatenate(list(rows.values()))].split(sizes, dim=1)
        for (parent, own), read in zip(rows.items(), texts, strict=True):
            cells = np.ix_(own, self.task.tree.children[parent])
            logits[cells] += self.project[str(parent)](read).float()


class Cnn(WordNetwork):
    def new_body(self, table: Tensor) -> nn.Module:
        is_flat = self.params["strategy"] == "flat"
        # Which local networks run depends on the rows of the batch.
        self.replayable = is_flat
        return _GlobalBody(table, self.params["filters"]) if is_flat else WordBody(table)

    def new_head(self, width: int, *, weighted: bool) -> Any:
        if self.params["strategy"] == "flat":
            return super().new_head(width, weighted=weighted)
        return _LocalHead(width, self.task, self.params["filters"], weighted=weighted)
