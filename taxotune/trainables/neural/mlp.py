"""The `mlp` family: one hidden layer over TF-IDF."""

import numpy as np
from scipy.sparse import csr_array
from torch import Tensor, nn

from taxotune.search_spaces.neural import MLP_FEATURES_PER_BLOCK
from taxotune.store.files import Files
from taxotune.trainables.neural.network import Inputs, NeuralLearner, SparseLinear
from taxotune.trainables.sparse.features import Features
from taxotune.trainables.texts import Texts


class _Hidden(SparseLinear):
    def __init__(self, features: int, width: int) -> None:
        super().__init__(features, width, spread=0.05)
        self.width = width

    def forward(self, rows: csr_array) -> Tensor:
        return super().forward(rows).relu()


class Mlp(NeuralLearner):
    def prepare(self, texts: Texts) -> nn.Module:
        # Metadata joins after the hidden layer, as it does in every neural family.
        text_only = self.params | {"metadata_weight": 0}
        self.features = Features.fit(text_only, texts, MLP_FEATURES_PER_BLOCK)
        return _Hidden(self.features.width, self.params["hidden"])

    def inputs(self, texts: Texts) -> Inputs:
        return Inputs(np.ones(len(texts)), self.features.transform(texts).__getitem__)

    def save_preparation(self) -> Files:
        return self.features.save()

    def restore_preparation(self, files: Files) -> nn.Module:
        self.features = Features.restore(files)
        return _Hidden(self.features.width, self.params["hidden"])
