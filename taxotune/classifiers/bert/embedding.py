"""The `embedding` family: a frozen sentence encoder under a light classifier."""

from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from taxotune.classifiers.bert.network import NetworkInputs, NeuralLearner
from taxotune.classifiers.encoders.pretrained import frozen_encoder, source_of
from taxotune.classifiers.encoders.sentence_encoder import SentenceEncoder
from taxotune.classifiers.texts import Texts
from taxotune.storage.files import Files, pack_arrays, unpack_arrays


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

    def inputs(self, texts: Texts) -> NetworkInputs:
        scaled = (self._vectors(texts) - self.centre) / self.spread
        vectors = torch.tensor(scaled, device=self.device)
        return NetworkInputs(np.ones(len(texts)), lambda rows, _: vectors[rows])

    def characters_read(self, text: str) -> int:
        return self.encoder.characters_read(text, *self._length_and_windows)

    def save_preparation(self) -> Files:
        scaling = pack_arrays({"centre": self.centre, "spread": self.spread})
        return self.encoder.save() | {"scaling.safetensors": scaling}

    def restore_preparation(self, files: Files) -> nn.Module:
        self.encoder = SentenceEncoder.restore(files)
        scaling = unpack_arrays(files["scaling.safetensors"])
        self.centre = scaling["centre"]
        self.spread = scaling["spread"]
        return _Light(len(self.centre), self.params["hidden"])

    @cached_property
    def encoder(self) -> SentenceEncoder:
        return self.context.frozen_encoder or frozen_encoder(source_of(self.params, self.context))

    @property
    def _length_and_windows(self) -> tuple[int, int]:
        return self.params["max_length"], self.params.get("windows", 1)

    def _vectors(self, texts: Texts) -> NDArray:
        return self.encoder.vectors(texts, *self._length_and_windows, self.context.deadline)
