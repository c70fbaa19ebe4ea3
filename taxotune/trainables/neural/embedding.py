"""The `embedding` family: a frozen sentence encoder under a light classifier."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor, nn

from taxotune.store.files import Files, pack_arrays, unpack_arrays
from taxotune.trainables.neural import encoder
from taxotune.trainables.neural.freezing import paced_batches
from taxotune.trainables.neural.loop import mixed_precision
from taxotune.trainables.neural.network import Inputs, NeuralLearner, pack_tensors
from taxotune.trainables.texts import Texts


class _Light(nn.Module):
    """The vector itself and, beside it, an optional hidden layer."""

    def __init__(self, inputs: int, hidden: int) -> None:
        super().__init__()
        self.hidden = nn.Sequential(nn.Linear(inputs, hidden), nn.ReLU()) if hidden else None
        self.width = inputs + hidden

    def forward(self, vectors: Tensor) -> Tensor:
        return torch.cat([vectors, self.hidden(vectors)], dim=1) if self.hidden else vectors


class Embedding(NeuralLearner):
    replayable = True

    def prepare(self, texts: Texts) -> nn.Module:
        vectors = self._vectors(texts)
        self.centre = vectors.mean(axis=0)
        self.spread = (vectors - self.centre).std(keepdims=True)[0] + np.float32(1e-6)
        return _Light(len(self.centre), self.params["hidden"])

    def inputs(self, texts: Texts) -> Inputs:
        scaled = (self._vectors(texts) - self.centre) / self.spread
        vectors = torch.tensor(scaled, device=self.device)
        return Inputs(np.ones(len(texts)), lambda rows, _: vectors[rows])

    def characters_read(self, text: str) -> int:
        return encoder.characters_read(self._frozen[1], text, self.params["max_length"])

    def save_preparation(self) -> Files:
        return encoder.save_architecture(*self._frozen) | {
            "encoder.safetensors": pack_tensors(self._frozen[0].state_dict()),
            "scaling.safetensors": pack_arrays({"centre": self.centre, "spread": self.spread}),
        }

    def restore_preparation(self, files: Files) -> nn.Module:
        self._frozen = encoder.restore_architecture(files)
        self._frozen[0].load_state_dict(safetensors.torch.load(files["encoder.safetensors"]))
        scaling = unpack_arrays(files["scaling.safetensors"])
        self.centre, self.spread = scaling["centre"], scaling["spread"]
        return _Light(len(self.centre), self.params["hidden"])

    @cached_property
    def _frozen(self) -> tuple[Any, Tokenizer]:
        """Loaded on first use: most trials find their vectors in the cache."""
        name = self.params["encoder"]
        source = (name, self.context.revisions.get(name))
        return encoder.pretrained_model(*source), encoder.pretrained_tokenizer(*source)

    def _vectors(self, texts: Texts) -> NDArray:
        settings = ("vectors", self.params["encoder"], self.params["max_length"])
        return texts.per_text(settings, self._embed)

    def _embed(self, texts: Sequence[str]) -> NDArray:
        model, tokenizer = self._frozen
        model.to(self.device).eval()
        tokens = encoder.token_matrix(tokenizer, texts, self.params["max_length"])
        vectors = np.empty((len(texts), model.config.hidden_size), dtype=np.float32)
        with torch.inference_mode(), mixed_precision(self.device):
            for rows, batch in paced_batches(tokens, self.device, self.context.deadline):
                pooled = encoder.mean_pool(encoder.hidden_states(model, batch), batch)
                vectors[rows] = nn.functional.normalize(pooled.float()).cpu().numpy()
        return vectors
