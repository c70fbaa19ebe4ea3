"""A small network that turns the evidence for a candidate label into a probability."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

_LAYERS = (64, 32)
_BATCH = 512
_EPOCHS = 4
_FEWEST_STEPS = 200


@dataclass(frozen=True)
class Reranker:
    arrays: dict[str, NDArray]

    @classmethod
    def fit(cls, evidence: NDArray, right: NDArray, wrong_share: float) -> "Reranker":
        """The cases hold only `wrong_share` of the wrong candidates."""
        from sklearn.neural_network import MLPClassifier

        mean = evidence.mean(axis=0)
        spread = evidence.std(axis=0).clip(min=0.01)
        batch = min(_BATCH, len(right))
        random = np.random.RandomState(0)
        copies = math.ceil(_FEWEST_STEPS * batch / len(right) / _EPOCHS)
        inputs = np.tile((evidence - mean) / spread, (copies, 1))
        right = np.tile(right, copies)
        network = MLPClassifier(
            _LAYERS, batch_size=batch, learning_rate_init=2e-3, random_state=random
        )
        found = []
        for _ in range(_EPOCHS):
            network.partial_fit(inputs, right, classes=[False, True])
            found.append([array.copy() for array in network.coefs_ + network.intercepts_])
        # The mean over the later epochs is steadier than the last.
        weights = [np.mean(own, axis=0) for own in zip(*found[_EPOCHS // 2 :], strict=True)]
        weights[-1] += math.log(wrong_share)
        return cls({"mean": mean, "spread": spread} | {str(i): w for i, w in enumerate(weights)})

    def probabilities(self, evidence: NDArray) -> NDArray:
        arrays = self.arrays
        layers = len(_LAYERS) + 1
        values = (evidence - arrays["mean"]) / arrays["spread"]
        for layer in range(layers):
            values = values.clip(min=0) if layer else values
            values = values @ arrays[str(layer)] + arrays[str(layers + layer)]
        return expit(values[:, 0])
