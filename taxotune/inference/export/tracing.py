"""Tracing the parts of a trained network into ONNX graphs. It needs torch."""

from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from tokenizers import Tokenizer
from torch import Tensor, nn

from taxotune.classifiers.bert.network import NeuralLearner
from taxotune.classifiers.bert.poolers import Pooler
from taxotune.classifiers.encoders.transformer import Batch
from taxotune.classifiers.onnx.tracing import TEXT_INPUTS, text_graph, traced
from taxotune.inference.export.head import HEAD_FILE, HEAD_INPUTS
from taxotune.storage.files import Files


def vectors_graph(body: Pooler, tokenizer: Tokenizer, *, int8: bool) -> bytes:
    """From a fine-tuned encoder under its pooler to a graph that gives one vector a window."""
    return text_graph(
        _ByWindow(body), tokenizer, TEXT_INPUTS, ["vectors", "log_weights"], int8=int8
    )


class _ByWindow(nn.Module):
    def __init__(self, body: Pooler) -> None:
        super().__init__()
        self.body = body

    def forward(self, batch: Batch) -> tuple[Tensor, Tensor]:
        return self.body.by_window(batch)


def head_files(
    trained: NeuralLearner, body: nn.Module | None = None, width: int | None = None
) -> Files:
    """All that follows one vector a text. `body` is a part that goes first, and takes `width`."""
    reader = trained.metadata
    random = np.random.default_rng(0)

    def sample(texts: int, tokens: int) -> dict[str, NDArray]:
        arrays: list[NDArray] = [random.random((texts, width or trained.body.width), np.float32)]
        if reader.features.blocks:
            arrays.append(random.integers(reader.features.width, size=(texts, tokens)))
            arrays.append(random.random((texts, tokens), np.float32))
        if reader.names:
            arrays.append(random.random((texts, reader.vectors.shape[1]), np.float32))
        return dict(zip(HEAD_INPUTS, arrays, strict=False))

    head = _Head(body or nn.Identity(), trained.network["metadata"], trained.head)
    return reader.save() | {HEAD_FILE: traced(head, sample(2, 3), sample(5, 4), ["log_scores"])}


class Scaled(nn.Module):
    def __init__(self, centre: NDArray, spread: NDArray, then: nn.Module) -> None:
        super().__init__()
        self.centre = torch.tensor(centre)
        self.spread = torch.tensor(spread)
        self.then = then

    def forward(self, vectors: Tensor) -> Tensor:
        return self.then((vectors - self.centre) / self.spread)


class _Head(nn.Module):
    def __init__(self, body: nn.Module, metadata: nn.Module, head: Any) -> None:
        super().__init__()
        self.body = body
        self.metadata = metadata
        self.head = head

    def forward(self, vectors: Tensor, *metadata: Tensor) -> Tensor:
        found = self.body(vectors)
        if metadata:
            found = found + self.metadata(*metadata)
        return self.head.predict(found)
