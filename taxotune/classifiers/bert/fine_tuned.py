"""The `bert` and `bert-attention` families: a fine-tuned encoder under a pooler."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor, nn

from taxotune.classifiers.bert import freezing
from taxotune.classifiers.bert.network import Losses, NetworkInputs, NeuralLearner
from taxotune.classifiers.encoders import transformer
from taxotune.classifiers.encoders.tokenizing import PADDING, Windower, token_counts
from taxotune.classifiers.encoders.transformer import Batch
from taxotune.classifiers.texts import Texts
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.words import overlaps
from taxotune.search_spaces.bert import frozen_layers, keeps_frozen_states
from taxotune.storage.files import Files

_ATTENTION_WIDTH = 512
_WEIGHT_OF_MARKS = 2.0


class PooledEncoder(nn.Module):
    def __init__(self, model: Any, pooling: str) -> None:
        super().__init__()
        self.encoder = model
        self.pooling = pooling
        self.width = model.config.hidden_size

    def forward(self, batch: Batch) -> Tensor:
        states = transformer.hidden_states(self.encoder, *batch)
        if self.pooling == "cls":
            return states[:, 0]
        return transformer.mean_pool(states, batch.tokens)


class AttendedEncoder(nn.Module):
    """Luo et al.'s attention layer.

    Fine-tuning spreads the answer to every token's state, after which any weights do as well as
    any others. So in training the same weights also pool the tokens' input vectors, which know
    nothing of their context, and the head must give the label from that view too.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder = model
        self.width = model.config.hidden_size
        # Zero weights start the pooler as a plain mean, which pretrained states suit.
        last = nn.Linear(_ATTENTION_WIDTH, 1, bias=False)
        nn.init.zeros_(last.weight)
        self.scorer = nn.Sequential(nn.Linear(self.width, _ATTENTION_WIDTH), nn.Tanh(), last)
        inputs = model.get_input_embeddings().embedding_dim
        self.without_context = nn.Sequential(nn.LayerNorm(inputs), nn.Linear(inputs, self.width))

    def forward(self, batch: Batch) -> Tensor:
        tokens = batch.tokens
        states = transformer.hidden_states(self.encoder, *batch)
        weights = attention_weights(self.scorer(states)[:, :, 0], tokens)
        if self.training:
            vectors = self.encoder.get_input_embeddings()(tokens[:, :, 0].clamp(min=0))
            states = torch.stack([states, self.without_context(vectors).to(states.dtype)])
        return (weights[:, :, None] * states).sum(dim=-2).relu()


def attention_weights(scores: Tensor, tokens: Tensor) -> Tensor:
    """Eq. 5, over the text's own tokens; an empty text has only special ones."""
    real = tokens[:, :, 1] == 1
    present = tokens[:, :, 0] != PADDING
    counted = real | (present & ~real.any(dim=1, keepdim=True))
    return scores.float().masked_fill(~counted, -torch.inf).softmax(dim=1)


class Bert(NeuralLearner):
    clip_gradients = True
    _pool_with_frozen_states = ""

    @property
    def tokenizer(self) -> Tokenizer:
        return self.windower.tokenizer

    def pooled(self, model: Any) -> nn.Module:
        return PooledEncoder(model, self.params["pooling"])

    def prepare(self, texts: Texts) -> nn.Module:
        name = self.params["encoder"]
        source = (name, self.context.revisions.get(name))
        self.windower = Windower(transformer.pretrained_tokenizer(*source))
        model = transformer.pretrained_model(*source)
        frozen = frozen_layers(self.params, model.config.num_hidden_layers)
        freezing.freeze(model, frozen, train_word_vectors=self.params["train_word_vectors"])
        self.replayable = transformer.is_plain(model)
        if transformer.is_plain(model) and self.params["train_word_vectors"]:
            freezing.train_used_word_vectors_only(model, self._tokens(texts))
        elif transformer.is_plain(model) and frozen:
            tokens = token_counts(self._tokens(texts.whole_pool())).sum()
            if keeps_frozen_states(tokens, model.config.hidden_size):
                self._pool_with_frozen_states = texts.pool_digest
        return self.pooled(model)

    def train(self, texts: Texts, targets: LabelMatrix, share: float = 1.0) -> None:
        super().train(texts, targets, share)
        if share >= 1:
            freezing.put_word_vectors_back(self.body.encoder)

    def rate_of(self, parameter_name: str) -> float:
        pretrained = parameter_name.startswith("body.encoder.")
        return self.params["learning_rate" if pretrained else "head_learning_rate"]

    def inputs(self, texts: Texts) -> NetworkInputs:
        matrix = self._tokens(texts)
        lengths = token_counts(matrix)
        tokens = torch.tensor(matrix, device=self.device)
        if texts.pool_digest != self._pool_with_frozen_states:
            return NetworkInputs(lengths, lambda rows, width: Batch(tokens[rows, :width]))
        model = self.body.encoder
        pool = texts.whole_pool()
        frozen = frozen_layers(self.params, model.config.num_hidden_layers)
        states, starts = pool.shared(
            ("frozen states", self.params["encoder"], self.params["max_length"], frozen),
            lambda: freezing.states_below(model, self._tokens(pool), frozen, self.context.deadline),
        )
        below = freezing.reader_of(states, starts[texts.rows], self.device)

        def batch(rows: Tensor, width: int) -> Batch:
            own = tokens[rows, :width]
            return Batch(own, slice(frozen, None), below(rows, own.shape[1]))

        return NetworkInputs(lengths, batch)

    def _tokens(self, texts: Texts) -> NDArray:
        longest = self.params["max_length"]
        # Not `per_text`, since the longest text of all sets the matrix's width.
        return texts.whole_pool().shared(
            ("tokens", self.params["encoder"], longest),
            lambda: self.windower.token_matrix(texts.pool, longest),
        )[texts.rows]

    def characters_read(self, text: str) -> int:
        return self.windower.characters_read(text, self.params["max_length"])

    def save_preparation(self) -> Files:
        return transformer.save_architecture(self.body.encoder) | self.windower.save()

    def restore_preparation(self, files: Files) -> nn.Module:
        self.windower = Windower.restore(files)
        return self.pooled(transformer.restore_architecture(files))


class BertAttention(Bert):
    def pooled(self, model: Any) -> nn.Module:
        return AttendedEncoder(model)

    def with_own_losses(self, losses: Losses, texts: Texts) -> Losses:
        """The cross-entropy of the attention, against equal weights on what people marked."""
        if not texts.rationales:
            return losses
        scorer = self.body.scorer
        tokens = torch.tensor(self._tokens(texts), device=self.device)
        wanted = torch.tensor(self._marked_shares(texts, tokens.shape[1]), device=self.device)

        def with_marks(rows: Tensor, width: int) -> Tensor:
            scores: list[Tensor] = []
            with scorer.register_forward_hook(lambda _, __, output: scores.append(output)):
                of_labels = losses(rows, width)
            weights = attention_weights(scores[0][:, :, 0], tokens[rows, :width])
            of_marks = -(wanted[rows, :width] * (weights + 1e-9).log()).sum(dim=1)
            return of_labels + _WEIGHT_OF_MARKS * of_marks

        return with_marks

    def _marked_shares(self, texts: Texts, positions: int) -> NDArray:
        """Texts x positions. A text with no marks within the length limit has only zeros."""
        marked = np.zeros((len(texts), positions), dtype=np.float32)
        first = len(self.windower.before)
        for own, row, text in zip(marked, texts.rows.tolist(), texts.strings, strict=True):
            if marks := texts.rationales.get(row):
                spans = self.windower.spans(text, self.params["max_length"])
                own[first : first + len(spans)] = overlaps(spans, marks).any(axis=1)
        return marked / marked.sum(axis=1, keepdims=True).clip(min=1)
