"""Metadata as one more vector, which every neural family adds to what its body gives."""

import torch
from torch import Tensor, nn

from taxotune.classifiers.metadata_reader import MetadataReader


class MetadataLayer(nn.Module):
    def __init__(self, reader: MetadataReader, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(reader.features.width, width))
        if reader.names:
            self.from_vectors = nn.Parameter(torch.zeros(reader.vectors.shape[1], width))

    def forward(self, tokens: Tensor, values: Tensor, vectors: Tensor | None = None) -> Tensor:
        found = (values[:, :, None] * nn.functional.embedding(tokens, self.weight)).sum(dim=1)
        # Scaled up, since the inputs have length 1, and a token is in only a few rows.
        return 10 * (found if vectors is None else found + vectors @ self.from_vectors)
