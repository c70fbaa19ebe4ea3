"""The `bert` and `bert-attention` families: a fine-tuned encoder under a pooler."""

from typing import Any

import torch
from torch import Tensor, nn

from taxotune.store.files import Files
from taxotune.trainables.neural import encoder
from taxotune.trainables.neural.network import Inputs, NeuralLearner
from taxotune.trainables.texts import Texts


class PooledEncoder(nn.Module):
    def __init__(self, model: Any, pooling: str) -> None:
        super().__init__()
        self.encoder, self.pooling, self.width = model, pooling, model.config.hidden_size
        if pooling == "attention":
            # Zero weights start the pooler as a plain mean, which pretrained states suit.
            self.scorer = nn.Parameter(torch.zeros(self.width))

    def forward(self, tokens: Tensor) -> Tensor:
        states = encoder.hidden_states(self.encoder, tokens)
        if self.pooling == "attention":
            return (self.token_weights(states, tokens)[:, :, None] * states).sum(dim=1).relu()
        return states[:, 0] if self.pooling == "cls" else encoder.mean_pool(states, tokens)

    def token_weights(self, states: Tensor, tokens: Tensor) -> Tensor:
        """Luo et al.'s Eq. 5, over the text's own tokens; an empty text has only special ones."""
        real, present = tokens[:, :, 1] == 1, tokens[:, :, 0] != encoder.PADDING
        counted = real.where(real.any(dim=1, keepdim=True), present)
        return (states @ self.scorer).float().masked_fill(~counted, -torch.inf).softmax(dim=1)


class Bert(NeuralLearner):
    clip_gradients = True

    @property
    def pooling(self) -> str:
        return self.params["pooling"]

    def prepare(self, texts: Texts) -> nn.Module:
        name = self.params["encoder"]
        source = (name, self.setting.revisions.get(name))
        self.tokenizer, model = (
            encoder.pretrained_tokenizer(*source),
            encoder.pretrained_model(*source),
        )
        trained, word_vectors = self.params["trained_layers"], self.params["train_word_vectors"]
        encoder.freeze(model, trained, train_word_vectors=word_vectors)
        return PooledEncoder(model, self.pooling)

    def rate_of(self, parameter_name: str) -> float:
        pretrained = parameter_name.startswith("body.encoder.")
        return self.params["learning_rate" if pretrained else "head_learning_rate"]

    def inputs(self, texts: Texts) -> Inputs:
        tokenizer, longest = self.tokenizer, self.params["max_length"]
        tokens = texts.per_text(
            ("tokens", self.params["encoder"], longest),
            lambda pool: encoder.token_matrix(tokenizer, pool, longest),
        )
        lengths, on_device = encoder.token_counts(tokens), torch.tensor(tokens, device=self.device)
        return Inputs(lengths, lambda rows: on_device[rows, : lengths[rows].max()])

    def characters_read(self, text: str) -> int:
        return encoder.characters_read(self.tokenizer, text, self.params["max_length"])

    def save_preparation(self) -> Files:
        return encoder.save_architecture(self.body.encoder, self.tokenizer)

    def restore_preparation(self, files: Files) -> nn.Module:
        model, self.tokenizer = encoder.restore_architecture(files)
        return PooledEncoder(model, self.pooling)


class BertAttention(Bert):
    pooling = "attention"
