"""The `mlp` family: one hidden layer over TF-IDF."""

import numpy as np
import torch
from scipy.sparse import csr_array
from torch import Tensor, nn

from taxotune.classifiers.baselines.features import Features
from taxotune.classifiers.bert.network import NetworkInputs, NeuralLearner
from taxotune.classifiers.texts import Texts
from taxotune.search_spaces.bert import MLP_FEATURES_PER_BLOCK
from taxotune.storage.files import Files


class _Hidden(nn.Module):
    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(0.05 * torch.randn(features, width))
        self.width = width

    def forward(self, rows: csr_array) -> Tensor:
        device = self.weight.device
        columns = torch.tensor(rows.indices.astype(np.int64), device=device)
        starts = torch.tensor(rows.indptr[:-1].astype(np.int64), device=device)
        values = torch.tensor(rows.data, device=device)
        return nn.functional.embedding_bag(
            columns, self.weight, starts, mode="sum", per_sample_weights=values
        ).relu()


class Mlp(NeuralLearner):
    def prepare(self, texts: Texts) -> nn.Module:
        # Metadata joins after the hidden layer, as it does in every neural family.
        text_only = self.params | {"metadata_weight": 0}
        self.features = Features.fit(text_only, texts, MLP_FEATURES_PER_BLOCK)
        return _Hidden(self.features.width, self.params["hidden"])

    def inputs(self, texts: Texts) -> NetworkInputs:
        matrix = self.features.transform(texts)
        return NetworkInputs(np.ones(len(texts)), lambda rows, _: matrix[rows.cpu().numpy()])

    def save_preparation(self) -> Files:
        return self.features.save()

    def restore_preparation(self, files: Files) -> nn.Module:
        self.features = Features.restore(files)
        return _Hidden(self.features.width, self.params["hidden"])
