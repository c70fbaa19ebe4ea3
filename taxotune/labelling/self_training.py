"""Scoring labels for texts from the labels' names, and from whatever answers there are.

In self-training, each label's centre starts at its name and moves to the texts that it draws.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr, softmax
from scipy.stats import median_abs_deviation

from taxotune.classifiers.kernel.label_propagation import neighbour_graph
from taxotune.classifiers.kernel.similarity import KernelInputs, KernelParams
from taxotune.classifiers.kernel.solving import KernelRidge
from taxotune.labelling.active_learning import cover
from taxotune.labelling.similarity import likeness

# docs/measurements.md says on which sets these were chosen.
_SLOPE = 15
_ROUNDS = 3
_NEIGHBOURS = 15
_SMOOTHING_STEPS = 3
_SHARPNESS = 4
_LEAST_BALANCING = 0.2
_WEIGHT_OF_THE_NAME = 0.5
_WEIGHT_OF_AN_ANSWERED_TEXT = 3
_KERNEL = KernelParams(gamma=2, tfidf_share=0.3, penalty=0.3)
# The kernel has a weight of 1. So a teacher is overruled only where similar texts all disagree.
_WEIGHT_OF_THE_ANSWER = 0.3
_WEIGHT_OF_SELF_TRAINING = 0.5
_LEAST_DOUBT = 0.1
_FAR_IN_SPREADS = 2
_FAR_AS_A_SHARE = 0.45
_ROWS_AT_ONCE = 2000


class SelfTraining:
    """It learns from the first `core` texts, whose likeness it holds, and scores all of them.

    Scores and answers have a column for each label, and a last one for "none of these". An
    answer is 1 for each of its labels, and a text without one has only zeros.
    """

    def __init__(
        self, texts: KernelInputs, core: int, names: KernelInputs, owners: NDArray
    ) -> None:
        """`names` are names and descriptions, and `owners` says of which label each is."""
        self._texts = texts
        self._core = texts.take(np.arange(core))
        self._names = names
        self._owners = owners / owners.sum(axis=0).clip(min=1)
        self.alike = likeness(self._core, self._core)
        self._graph = neighbour_graph(self.alike, _NEIGHBOURS)
        self._to_names = likeness(self._core, names) @ self._owners
        self._name_norms = (likeness(names, names) @ self._owners * self._owners).sum(axis=0)

    def is_far(self, answers: NDArray) -> NDArray[np.bool_]:
        """Whether a text lies much farther than is usual here from every name and labelled text."""
        labelled = answers[: len(self._core), :-1].any(axis=1)
        known = np.vstack([self._names.vectors, self._core.vectors[labelled]])
        blocks = np.array_split(self._texts.vectors, 1 + len(self._texts) // _ROWS_AT_ONCE)
        nearest = np.concatenate([(block @ known.T).max(axis=1, initial=-1) for block in blocks])
        is_open = ~answers.any(axis=1)
        if not is_open.any():
            return np.zeros(len(answers), bool)
        usual = np.median(nearest[is_open])
        spread = median_abs_deviation(nearest[is_open], scale="normal")
        return is_open & (nearest < min(usual - _FAR_IN_SPREADS * spread, _FAR_AS_A_SHARE * usual))

    def most_instructive(self, answers: NDArray, count: int) -> list[int]:
        """Core texts that stand for many others, and most for those in doubt."""
        shares, _ = self._fitted(answers[: len(self._core)])
        second, best = np.sort(shares, axis=1)[:, -2:].T
        doubt = (1 - best + second + _LEAST_DOUBT) * ~answers[: len(self._core)].any(axis=1)
        return cover(self.alike.clip(0), doubt.astype(np.float32), count)

    def scores(self, answers: NDArray, *, several: bool) -> NDArray[np.float32]:
        size = len(self._core)
        shares, centres = self._fitted(answers[:size])
        answered = np.flatnonzero(answers[:size].any(axis=1))
        basis = self._core.take(answered)
        if len(answered):
            ridge = KernelRidge(_KERNEL.kernel(*basis.cosines(basis)), _KERNEL.penalty)
            weights = ridge.weights(answers[answered])
        scores = np.float32(_WEIGHT_OF_THE_ANSWER) * answers
        rest = np.arange(size, len(self._texts))
        for rows in filter(
            len, [np.arange(size), *np.array_split(rest, 1 + len(rest) // _ROWS_AT_ONCE)]
        ):
            inputs = self._texts.take(rows)
            own = shares if rows[0] < size else self._outside(inputs, shares, centres)
            scores[rows] += _WEIGHT_OF_SELF_TRAINING * (
                own / own.max(axis=1, keepdims=True) if several else own
            )
            if len(answered):
                fitted = _KERNEL.kernel(*inputs.cosines(basis)) @ weights
                if rows[0] < size:
                    fitted[answered] = ridge.leave_one_out(answers[answered])
                else:
                    # The kernel has not seen these answers, and must not outweigh them.
                    fitted += answers[rows] * (1 - _WEIGHT_OF_THE_ANSWER)
                scores[rows] += fitted
        return scores

    def _fitted(self, answers: NDArray) -> tuple[NDArray, tuple[NDArray, NDArray, NDArray]]:
        """The core's shares of the labels, and the centres: weights, norms and balance."""
        is_answered = answers.any(axis=1)
        given = answers[is_answered] / answers[is_answered].sum(axis=1, keepdims=True)
        members = np.zeros_like(answers)
        power = None
        for _ in range(_ROUNDS + 1):
            members[is_answered] = _WEIGHT_OF_AN_ANSWERED_TEXT * given
            weights = members / (members.sum(axis=0) + 1)
            to_texts = self.alike @ weights
            crossed = (weights * (to_texts + 2 * _WEIGHT_OF_THE_NAME * self._to_names)).sum(axis=0)
            norms = np.sqrt((crossed + _WEIGHT_OF_THE_NAME**2 * self._name_norms).clip(min=0))
            own = _shares(to_texts, self._to_names, norms)
            # Full balancing would assume equal shares, which skewed traffic lacks.
            power = power or max(_LEAST_BALANCING, _evenness(own[:, norms > 0]) ** 2)
            balance = own.mean(axis=0).clip(min=1e-9) ** -power
            own = _summing_to_one(own * balance)
            own[is_answered] = given
            shares = own
            for _ in range(_SMOOTHING_STEPS):
                shares = (own + self._graph @ shares) / 2
            members = _summing_to_one(shares**_SHARPNESS)
        return shares, (weights, norms, balance)

    def _outside(
        self, inputs: KernelInputs, shares: NDArray, centres: tuple[NDArray, NDArray, NDArray]
    ) -> NDArray:
        """The shares of texts outside the core, smoothed with those of their neighbours in it."""
        weights, norms, balance = centres
        alike = likeness(inputs, self._core)
        own = _shares(alike @ weights, likeness(inputs, self._names) @ self._owners, norms)
        count = min(_NEIGHBOURS, alike.shape[1])
        nearest = np.argpartition(alike, -count, axis=1)[:, -count:]
        return (_summing_to_one(own * balance) + sum(shares[one] for one in nearest.T) / count) / 2


def _shares(to_texts: NDArray, to_names: NDArray, norms: NDArray) -> NDArray:
    """A label with neither a name nor a text, as "none of these" at first, draws nothing."""
    cosines = (to_texts + _WEIGHT_OF_THE_NAME * to_names) / norms.clip(min=1e-9)
    return softmax(np.where(norms > 0, _SLOPE * cosines, -np.inf), axis=1)


def _evenness(shares: NDArray) -> float:
    """1 if every label is the likeliest for as many texts, and near 0 if one label takes all."""
    counts = np.bincount(shares.argmax(axis=1))
    return float(np.exp(entr(counts / len(shares)).sum()) / shares.shape[1])


def _summing_to_one(shares: NDArray) -> NDArray:
    return shares / shares.sum(axis=1, keepdims=True).clip(min=1e-30)
