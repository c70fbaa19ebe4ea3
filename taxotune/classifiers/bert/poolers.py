"""An encoder under a pooler, which weighs the states of a text's tokens into one vector."""

import math
from abc import abstractmethod
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from taxotune.classifiers.encoders import transformer
from taxotune.classifiers.encoders.tokenizing import PADDING
from taxotune.classifiers.encoders.transformer import Batch

_ATTENTION_WIDTH = 512
# What a token passes on to each neighbour, as a share of its own weight.
_SPREAD = 0.3
# Unlike minus infinity, it gives no NaN in a gradient.
_NO_SCORE = -1e4


class TextBatch(NamedTuple):
    windows: Batch
    belongs: Tensor | None = None
    """Texts x windows. `None` where each text is one window."""


class Pooler(nn.Module):
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder = model
        self.width = model.config.hidden_size

    @abstractmethod
    def token_scores(self, states: Tensor, tokens: Tensor) -> Tensor:
        """Windows x positions. A softmax over all of a text's positions gives their weights."""

    def pooled(self, weights: Tensor, states: Tensor, tokens: Tensor) -> Tensor:
        return (weights[:, :, None] * states).sum(dim=-2)

    def by_window(self, batch: Batch) -> tuple[Tensor, Tensor]:
        """Each window's vector, and the logarithm of its weight within its text."""
        states = transformer.hidden_states(self.encoder, *batch)
        scores = self.token_scores(states, batch.tokens)
        return self.pooled(scores.softmax(dim=1), states, batch.tokens), scores.logsumexp(dim=1)

    def forward(self, batch: TextBatch) -> Tensor:
        vectors, log_weights = self.by_window(batch.windows)
        if batch.belongs is None:
            return vectors
        return log_weights.masked_fill(~batch.belongs, -torch.inf).softmax(dim=1) @ vectors


class MeanPooler(Pooler):
    def token_scores(self, states: Tensor, tokens: Tensor) -> Tensor:
        return torch.where(tokens[:, :, 0] != PADDING, 0.0, -torch.inf)


class FirstTokenPooler(Pooler):
    def token_scores(self, states: Tensor, tokens: Tensor) -> Tensor:
        present = tokens[:, :, 0] != PADDING
        # A window counts by its length.
        lengths = present.sum(dim=1, keepdim=True).float()
        return torch.where(present.cumsum(dim=1) * present == 1, lengths.log(), -torch.inf)


class AttentionPooler(Pooler):
    """Luo et al.'s attention layer.

    Fine-tuning spreads the answer to every token's state, after which any weights do as well as
    any others. So in training the same weights also pool the tokens' input vectors, which know
    nothing of their context, and the head must give the label from that view too.
    """

    def __init__(self, model: Any, *, as_published: bool) -> None:
        """The published layer ends in a ReLU, and does not spread its weights."""
        super().__init__(model)
        self.as_published = as_published
        # Zero weights start the pooler as a plain mean, which pretrained states suit.
        last = nn.Linear(_ATTENTION_WIDTH, 1, bias=False)
        nn.init.zeros_(last.weight)
        self.scorer = nn.Sequential(nn.Linear(self.width, _ATTENTION_WIDTH), nn.Tanh(), last)
        inputs = model.get_input_embeddings().embedding_dim
        self.without_context = nn.Sequential(nn.LayerNorm(inputs), nn.Linear(inputs, self.width))

    def token_scores(self, states: Tensor, tokens: Tensor) -> Tensor:
        scores = of_own_tokens(self.scorer(states)[:, :, 0], tokens)
        return scores if self.as_published else of_own_tokens(_spread(scores), tokens)

    def pooled(self, weights: Tensor, states: Tensor, tokens: Tensor) -> Tensor:
        vectors = super().pooled(weights, states, tokens)
        if self.training:
            inputs = self.encoder.get_input_embeddings()(tokens[:, :, 0].clamp(min=0))
            plain = super().pooled(weights, self.without_context(inputs), tokens)
            vectors = torch.stack([vectors, plain])
        return vectors.relu() if self.as_published else vectors


def _spread(scores: Tensor) -> Tensor:
    """A reason is mostly a phrase, so a token's neighbours share in its weight."""
    padded = nn.functional.pad(scores.clamp(min=_NO_SCORE), (1, 1), value=_NO_SCORE)
    passed_on = padded + math.log(_SPREAD)
    return torch.stack([passed_on[:, :-2], padded[:, 1:-1], passed_on[:, 2:]]).logsumexp(dim=0)


def of_own_tokens(scores: Tensor, tokens: Tensor) -> Tensor:
    """Eq. 5 runs over the text's own tokens; an empty text has only special ones."""
    real = tokens[:, :, 1] == 1
    present = tokens[:, :, 0] != PADDING
    counted = real | (present & ~real.any(dim=1, keepdim=True))
    return scores.float().masked_fill(~counted, -torch.inf)
