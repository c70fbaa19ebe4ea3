"""The `bert` and `bert-attention` families: a fine-tuned encoder under a pooler."""

from typing import Any

import torch
from torch import Tensor, nn

from taxotune.store.files import Files
from taxotune.trainables.neural import encoder
from taxotune.trainables.neural.network import Inputs, NeuralLearner
from taxotune.trainables.texts import Texts

_ATTENTION_WIDTH = 512


class PooledEncoder(nn.Module):
    def __init__(self, model: Any, pooling: str) -> None:
        super().__init__()
        self.encoder, self.pooling, self.width = model, pooling, model.config.hidden_size

    def forward(self, tokens: Tensor) -> Tensor:
        states = encoder.hidden_states(self.encoder, tokens)
        return states[:, 0] if self.pooling == "cls" else encoder.mean_pool(states, tokens)


class AttendedEncoder(nn.Module):
    """Luo et al.'s attention layer.

    Fine-tuning spreads the answer to every token's state, after which any weights do as well as
    any others. So in training the same weights also pool the tokens' input vectors, which know
    nothing of their context, and the head must give the label from that view too.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.encoder, self.width = model, model.config.hidden_size
        # Zero weights start the pooler as a plain mean, which pretrained states suit.
        nn.init.zeros_((last := nn.Linear(_ATTENTION_WIDTH, 1, bias=False)).weight)
        self.scorer = nn.Sequential(nn.Linear(self.width, _ATTENTION_WIDTH), nn.Tanh(), last)
        inputs = model.get_input_embeddings().embedding_dim
        self.without_context = nn.Sequential(nn.LayerNorm(inputs), nn.Linear(inputs, self.width))

    def forward(self, tokens: Tensor) -> Tensor:
        states = encoder.hidden_states(self.encoder, tokens)
        weights = attention_weights(self.scorer(states)[:, :, 0], tokens)
        if self.training:
            vectors = self.encoder.get_input_embeddings()(tokens[:, :, 0].clamp(min=0))
            states = torch.stack([states, self.without_context(vectors).to(states.dtype)])
        return (weights[:, :, None] * states).sum(dim=-2).relu()


def attention_weights(scores: Tensor, tokens: Tensor) -> Tensor:
    """Eq. 5, over the text's own tokens; an empty text has only special ones."""
    real, present = tokens[:, :, 1] == 1, tokens[:, :, 0] != encoder.PADDING
    counted = real.where(real.any(dim=1, keepdim=True), present)
    return scores.float().masked_fill(~counted, -torch.inf).softmax(dim=1)


class Bert(NeuralLearner):
    clip_gradients = True

    def pooled(self, model: Any) -> nn.Module:
        return PooledEncoder(model, self.params["pooling"])

    def prepare(self, texts: Texts) -> nn.Module:
        name = self.params["encoder"]
        source = (name, self.setting.revisions.get(name))
        self.tokenizer, model = (
            encoder.pretrained_tokenizer(*source),
            encoder.pretrained_model(*source),
        )
        trained, word_vectors = self.params["trained_layers"], self.params["train_word_vectors"]
        encoder.freeze(model, trained, train_word_vectors=word_vectors)
        return self.pooled(model)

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
        return self.pooled(model)


class BertAttention(Bert):
    def pooled(self, model: Any) -> nn.Module:
        return AttendedEncoder(model)
