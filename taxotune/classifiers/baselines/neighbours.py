"""The `knn` family."""

from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from taxotune.classifiers.baselines.features import FEATURES_DISCLOSE, Features
from taxotune.classifiers.baselines.gram import similarities
from taxotune.classifiers.learner import OneShotLearner
from taxotune.classifiers.texts import Texts
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.tree_scores import Scores, smoothed_votes
from taxotune.storage.files import Files, pack_arrays, unpack_arrays

_SIMILARITIES_AT_ONCE = 2**25
_FEW_TEXTS = 16


class Neighbours(OneShotLearner):
    discloses = (
        "**Each text's** hashed word counts and labels, from which its words can be recovered. "
        f"{FEATURES_DISCLOSE}"
    )

    def fit(self, texts: Texts, targets: LabelMatrix) -> None:
        self.features = Features.fit(self.params, texts)
        self.training_rows = [block.transform(texts) for block in self.features.blocks]
        self.targets = targets
        self.counts = self.task.positive_counts
        for of_an_earlier_fit in ("_by_feature", "_sparse_targets"):
            vars(self).pop(of_an_earlier_fit, None)

    def score(self, texts: Texts) -> Scores:
        pieces = 1 + len(texts) * len(self.targets) // _SIMILARITIES_AT_ONCE
        batches = np.array_split(np.arange(len(texts)), pieces)
        votes = np.vstack([self._votes(texts.take(batch)) for batch in batches])
        return smoothed_votes(votes, self.counts, self.task, self.params.get("blend", 0))

    def _votes(self, texts: Texts) -> np.ndarray:
        if len(texts) <= _FEW_TEXTS:
            similarity = (self.features.transform(texts) @ self._by_feature).toarray()
        else:
            similarity = similarities(self.features, texts, self.training_rows)
        k = min(self.params["neighbours"], len(self.targets))
        nearest = np.argpartition(-similarity, k - 1, axis=1)[:, :k]
        weights = np.take_along_axis(similarity, nearest, axis=1).astype(np.float64) + 1e-6
        weights **= self.params["sharpness"]
        weights /= weights.sum(axis=1, keepdims=True)
        votes = csr_array(
            (weights.ravel(), nearest.ravel(), k * np.arange(len(texts) + 1)), similarity.shape
        )
        return (votes @ self._sparse_targets).toarray()

    @cached_property
    def _by_feature(self) -> csr_array:
        """Kept, since preparing the training rows takes far longer than scoring one text."""
        return self.features.join(self.training_rows).T.tocsr()

    @cached_property
    def _sparse_targets(self) -> csr_array:
        return csr_array(self.targets)

    def save(self) -> Files:
        arrays = {f"rows{i}": rows for i, rows in enumerate(self.training_rows)}
        packed = pack_arrays(arrays | {"targets": self.targets, "counts": self.counts})
        return self.features.save() | {"neighbours.safetensors": packed}

    def restore(self, files: Files) -> None:
        self.features = Features.restore(files)
        arrays = unpack_arrays(files["neighbours.safetensors"])
        self.targets = arrays.pop("targets")
        self.counts = arrays.pop("counts", self.task.positive_counts)
        self.training_rows = [arrays[f"rows{i}"] for i in range(len(arrays))]
