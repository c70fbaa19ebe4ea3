"""The `conv-seq2seq` family: gated convolutions read a text, and write out its labels."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from taxotune.classifiers.germeval.words import WordNetwork
from taxotune.classifiers.heads import label_weights
from taxotune.datasets.task import Task
from taxotune.search_spaces.ranges import Params

_WINDOW = 3
_MOST_LABELS_WRITTEN = 32
# Keeps the variance of a sum of two at that of each.
_HALF = 0.5**0.5


class _GatedConvolution(nn.Module):
    """Texts x channels x positions. A causal one sees no later position."""

    def __init__(self, width: int, dropout: float, *, causal: bool) -> None:
        super().__init__()
        self.dropout = nn.Dropout(dropout)
        self.convolution = nn.Conv1d(width, 2 * width, _WINDOW)
        self.padding = (_WINDOW - 1, 0) if causal else (_WINDOW // 2, _WINDOW // 2)

    def forward(self, states: Tensor) -> Tensor:
        return _HALF * (
            states + F.glu(self.convolution(F.pad(self.dropout(states), self.padding)), 1)
        )


class _Writer(nn.Module):
    """The symbols are the labels, depth first, and then one that starts and ends a sequence."""

    columns: Tensor
    symbol_weights: Tensor

    def __init__(self, inputs: int, task: Task, params: Params, *, weighted: bool) -> None:
        super().__init__()
        width = params["filters"]
        depth = range(params["layers"])
        self.end = len(task.tree)
        dropout = nn.Dropout(params["dropout"])
        self.widen = nn.Conv1d(inputs, width, 1)
        self.word_places = nn.Parameter(torch.zeros(width, params["max_length"]))
        self.reading = nn.Sequential(*(_GatedConvolution(width, 0, causal=False) for _ in depth))
        self.summarise = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.symbols = nn.Parameter(0.3 * torch.randn(self.end + 1, width))
        self.symbol_places = nn.Parameter(torch.zeros(_MOST_LABELS_WRITTEN, width))
        self.writing = nn.ModuleList(
            _GatedConvolution(width, params["dropout"], causal=True) for _ in depth
        )
        self.questions = nn.ModuleList(nn.Conv1d(width, width, 1) for _ in depth)
        self.choose = nn.Sequential(nn.LayerNorm(width), dropout, nn.Linear(width, self.end + 1))
        columns = task.tree.depth_first
        weights = F.pad(
            torch.tensor(label_weights(task, weighted=weighted)[columns]), (0, 1), value=1
        )
        self.register_buffer("columns", torch.tensor(columns), persistent=False)
        self.register_buffer("symbol_weights", weights, persistent=False)

    def losses(self, words: Tensor, targets: Tensor) -> Tensor:
        numbers = torch.arange(self.end, device=targets.device)
        present = numbers.where(targets[:, self.columns] == 1, self.end).sort(dim=1)[0]
        steps = min(_MOST_LABELS_WRITTEN, int(targets.sum(dim=1).max()) + 1)
        sequence = F.pad(present, (1, 1), value=self.end)[:, : steps + 1]
        logits = self._next_symbols(sequence[:, :-1], *self._read(words))
        each = F.cross_entropy(logits.mT, sequence[:, 1:], self.symbol_weights, reduction="none")
        return (each * F.pad(sequence[:, 1:-1] != self.end, (1, 0), value=True)).sum(dim=1)

    def predict(self, words: Tensor) -> Tensor:
        """Writes the likeliest symbol each time. A label scores its best chance at any step."""
        read = self._read(words)
        texts = words.shape[1]
        sequence = torch.full((texts, 1), self.end, device=words.device)
        best = torch.full((texts, self.end), -torch.inf, device=words.device)
        ended = torch.zeros(texts, 1, dtype=torch.bool, device=words.device)
        while not ended.all() and sequence.shape[1] <= _MOST_LABELS_WRITTEN:
            logits = self._next_symbols(sequence, *read)[:, -1]
            chances = logits.scatter(1, sequence[:, 1:], -1e4).log_softmax(dim=1)
            best = best.where(ended, best.maximum(chances[:, :-1]))
            sequence = torch.cat([sequence, chances.argmax(dim=1, keepdim=True)], dim=1)
            ended = ended | (sequence[:, -1:] == self.end)
        return best[:, self.columns.argsort()]

    def _read(self, words: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The keys and the values of attention, and a summary of each text."""
        inputs = self.widen(words.permute(1, 2, 0)) + self.word_places
        keys = self.reading(inputs)
        values = keys + inputs
        return keys, values, self.summarise(values.max(dim=2)[0])[:, :, None]

    def _next_symbols(
        self, sequence: Tensor, keys: Tensor, values: Tensor, summary: Tensor
    ) -> Tensor:
        written = F.embedding(sequence, self.symbols) + self.symbol_places[: sequence.shape[1]]
        # Attention alone takes far more texts to learn where to look than most users have.
        states = written.mT + summary
        for layer, question in zip(self.writing, self.questions, strict=True):
            states = layer(states)
            attention = (keys.mT @ question(states) / keys.shape[1] ** 0.5).softmax(dim=1)
            states = _HALF * (states + values @ attention)
        return self.choose(states.mT).float()


class ConvSeq2Seq(WordNetwork):
    clip_gradients = True

    def new_head(self, width: int, *, weighted: bool) -> Any:
        return _Writer(width, self.task, self.params, weighted=weighted)
