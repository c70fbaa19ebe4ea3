"""Texts as the kernel sees them, and how alike it finds two of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from taxotune.classifiers.baselines.gram import products

_USUAL_DISTANCE = 0.75


@dataclass(frozen=True)
class KernelInputs:
    vectors: NDArray[np.float32]
    tfidf: csr_array

    @classmethod
    def joined(cls, parts: Sequence["KernelInputs"]) -> "KernelInputs":
        tfidf = vstack([part.tfidf for part in parts], format="csr")
        return cls(np.vstack([part.vectors for part in parts]), tfidf)

    def __len__(self) -> int:
        return len(self.vectors)

    def take(self, rows: NDArray[np.intp]) -> "KernelInputs":
        return KernelInputs(self.vectors[rows], self.tfidf[rows])

    def cosines(self, others: "KernelInputs") -> tuple[NDArray, NDArray]:
        """Of the sentence vectors and of TF-IDF, each as these rows x `others`."""
        return self.vectors @ others.vectors.T, products(self.tfidf, others.tfidf)


class KernelParams(NamedTuple):
    gamma: float
    """How quickly similarity falls as two sentence vectors part."""
    tfidf_share: float
    penalty: float

    def scaled_to(self, vectors: NDArray) -> "KernelParams":
        """Some encoders put all texts close together, so a chosen `gamma` is relative to that."""
        mean_distance = 1 - float(np.square(vectors.mean(axis=0)).sum())
        return self._replace(gamma=self.gamma * _USUAL_DISTANCE / max(mean_distance, 1e-3))

    def rbf(self, cosines: NDArray) -> NDArray:
        """The sentence vectors' part: a radial basis function (RBF) kernel."""
        return (1 - self.tfidf_share) * np.exp(self.gamma * (cosines - 1))

    def kernel(self, by_vectors: NDArray, by_tfidf: NDArray) -> NDArray:
        return self.rbf(by_vectors) + self.tfidf_share * by_tfidf
