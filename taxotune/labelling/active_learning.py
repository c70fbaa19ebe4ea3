"""Which unlabelled texts to label next: a few that stand for all those the model is unsure of."""

import heapq
import time
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
from sklearn.metrics import pairwise_distances_argmin_min
from sklearn.preprocessing import normalize

from taxotune.classifiers.baselines.gram import products
from taxotune.classifiers.kernel.similarity import KernelInputs
from taxotune.datasets.rows import Row
from taxotune.inference.predictor import Predictor
from taxotune.labelling.similarity import likeness, word_profiles
from taxotune.metrics.tree_scores import Scores

# The similarities of so many take 100 MB.
_COMPARED_AT_ONCE = 5000
_CANDIDATES_FOR_A_PICK = 5
_FEWEST_CANDIDATES = 2000
_MOST_CANDIDATES = 10_000
_SECONDS = 60
_READ_AT_ONCE = 1000
# Texts with no word in common still teach much the same, if the model reads them alike.
_LEAST_LIKENESS = 0.3
# A model can be sure and wrong where it has seen no text, so no text is left without weight.
_LEAST_DOUBT = 0.02


def pick(predictor: Predictor, rows: Sequence[Row], count: int) -> NDArray[np.intp]:
    """The places of `count` of the `rows`, the most useful first. `rows` are in random order."""
    probabilities, vectors = _read(predictor, rows, _CANDIDATES_FOR_A_PICK * count)
    need = _doubt(probabilities, predictor.task.single_path) + _LEAST_DOUBT
    if vectors is not None and predictor.neighbourhood:
        trained_on = predictor.neighbourhood[0].training_vectors()
        _, distance = pairwise_distances_argmin_min(vectors, trained_on)
        need *= distance**2 + _LEAST_DOUBT
    kept = np.argsort(-need, kind="stable")[: max(_COMPARED_AT_ONCE, 2 * count)]
    parts = -(-len(kept) // _COMPARED_AT_ONCE)
    picked = []
    for index in range(parts):
        part = kept[index::parts]
        wording = word_profiles([rows[row] for row in part]) if vectors is None else vectors[part]
        alike = _cosines(wording).clip(0) * (1 - _LEAST_LIKENESS) + _LEAST_LIKENESS
        alike *= _cosines(normalize(probabilities[part].sqrt()))
        wanted = len(range(index, count, parts))
        picked += [(rank, part[i]) for rank, i in enumerate(cover(alike, need[part], wanted))]
    return np.array([row for _, row in sorted(picked)], dtype=np.intp)


def pick_central(inputs: KernelInputs, count: int) -> NDArray[np.intp]:
    """For a first batch, with no model to be unsure. The rows are in random order."""
    parts = -(-count // (_COMPARED_AT_ONCE // 2))
    picked: list[tuple[int, int]] = []
    for index in range(parts):
        part = np.arange(index, len(inputs), parts)[:_COMPARED_AT_ONCE]
        alike = likeness(inputs.take(part), inputs.take(part)).clip(0)
        wanted = len(range(index, count, parts))
        picked += enumerate(part[cover(alike, np.ones(len(part), np.float32), wanted)])
    return np.array([row for _, row in sorted(picked)], dtype=np.intp)


def central_candidates_wanted(count: int) -> int:
    return max(_COMPARED_AT_ONCE, 2 * count)


def candidates_wanted(count: int) -> int:
    """A larger pool is sampled, since more rows than this would mostly repeat these."""
    return max(_MOST_CANDIDATES, _CANDIDATES_FOR_A_PICK * count)


def _read(
    predictor: Predictor, rows: Sequence[Row], fewest: int
) -> tuple[csr_array, NDArray | None]:
    """Probabilities of the leaves and, if the model has them, sentence vectors.

    A slow model reads only the first rows.
    """
    probabilities = []
    vectors = []
    started = time.monotonic()
    for start in range(0, len(rows), _READ_AT_ONCE):
        if start >= max(fewest, _FEWEST_CANDIDATES) and time.monotonic() - started > _SECONDS:
            break
        for batch in predictor.scored(rows[start : start + _READ_AT_ONCE]):
            probabilities.append(csr_array(batch.probabilities[:, predictor.task.tree.leaves]))
            if predictor.neighbourhood:
                vectors.append(predictor.neighbourhood[0].vectors(batch.texts))
    return vstack(probabilities, format="csr"), np.vstack(vectors) if vectors else None


def _doubt(probabilities: csr_array, single_path: bool) -> Scores:
    """From 0 to 1: how near the two likeliest paths are, or how near any label is to a toss-up."""
    doubts = []
    for own in np.split(probabilities.data, probabilities.indptr[1:-1]):
        second, best = np.sort(np.append(own, [0, 0]))[-2:]
        if single_path:
            doubts.append(1 - best + second)
        else:
            doubts.append(max(1 - best, 2 * np.minimum(own, 1 - own).max(initial=0)))
    return np.array(doubts, dtype=np.float32)


def _cosines(unit_rows: csr_array | NDArray) -> NDArray:
    if isinstance(unit_rows, np.ndarray):
        return unit_rows @ unit_rows.T
    return products(unit_rows, unit_rows)


def cover(alike: NDArray, weights: NDArray, count: int) -> list[int]:
    """Greedy facility location: each pick most raises the texts' likeness to their nearest pick.

    A text's gain only falls as others are picked, so most gains need not be worked out anew.
    """
    nearest = np.zeros(len(weights), dtype=np.float32)
    picked: list[int] = []
    queue = [(-gain, row) for row, gain in enumerate((alike @ weights).tolist())]
    heapq.heapify(queue)
    while queue and len(picked) < count:
        _, row = heapq.heappop(queue)
        gain = float(np.maximum(alike[row] - nearest, 0) @ weights)
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, row))
        else:
            picked.append(row)
            nearest = np.maximum(nearest, alike[row])
    return picked
