"""A family from outside taxotune: multinomial naive Bayes, one for each label."""

from typing import ClassVar

import numpy as np
import safetensors.numpy
from scipy.special import expit
from sklearn.feature_extraction.text import HashingVectorizer

import taxotune


class NaiveBayes(taxotune.Classifier):
    space: ClassVar = {"smoothing": {"low": 0.003, "high": 3.0, "log": True}, "ngrams": [1, 2]}
    start: ClassVar = {"smoothing": 0.1, "ngrams": 1}

    def fit(self, texts, labels):
        counts = self._counts(texts)
        inside = counts.T @ labels
        outside = np.asarray(counts.sum(axis=0)).T - inside
        seen = (inside + outside)[:, :1] > 0
        inside, outside = (seen * (c + self.params["smoothing"]) + 1e-9 for c in (inside, outside))
        ratios = np.log(inside / inside.sum(axis=0)) - np.log(outside / outside.sum(axis=0))
        self.arrays = {
            "weights": np.ascontiguousarray(seen * ratios, dtype=np.float32),
            "bias": np.log((1 + labels.sum(axis=0)) / (1 + (~labels).sum(axis=0))),
        }

    def score(self, texts):
        return expit(self._counts(texts) @ self.arrays["weights"] + self.arrays["bias"])

    def save(self):
        return {"bayes.safetensors": safetensors.numpy.save(self.arrays)}

    def restore(self, files):
        self.arrays = safetensors.numpy.load(files["bayes.safetensors"])

    def _counts(self, texts):
        ngrams = (1, self.params["ngrams"])
        hasher = HashingVectorizer(n_features=2**16, ngram_range=ngrams, alternate_sign=False)
        return hasher.transform(texts)
