"""The `forest` family. Trees are kept as plain arrays, so that loading one runs no code."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack

from taxotune.classifiers.baselines.features import FEATURES_DISCLOSE, Features
from taxotune.classifiers.learner import OneShotLearner
from taxotune.classifiers.texts import Texts
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.tree_scores import Scores, smoothed_votes
from taxotune.storage.files import Files, pack_arrays, unpack_arrays

_FEATURES_PER_BLOCK = 10_000
# A split costs time for each output, so many labels are projected onto this many. Leaves
# still hold the real labels.
_MOST_OUTPUTS = 16
_BATCH = 256
_LEAF = -1


class Forest(OneShotLearner):
    discloses = (
        f"Decision trees, whose smallest leaves stand for **single texts**. {FEATURES_DISCLOSE}"
    )

    def fit(self, texts: Texts, targets: LabelMatrix) -> None:
        from sklearn.ensemble import RandomForestRegressor

        self.features = Features.fit(self.params, texts, _FEATURES_PER_BLOCK)
        inputs = self.features.transform(texts)
        outputs = targets.astype(np.float64)
        if outputs.shape[1] > _MOST_OUTPUTS:
            random = np.random.default_rng(self.context.seed)
            outputs = outputs @ random.standard_normal((outputs.shape[1], _MOST_OUTPUTS))
        forest = RandomForestRegressor(
            self.params["trees"],
            min_samples_leaf=self.params["min_leaf"],
            max_features=min(1.0, self.params["feature_factor"] / inputs.shape[1] ** 0.5),
            random_state=self.context.seed,
        ).fit(inputs, outputs.squeeze(axis=1) if outputs.shape[1] == 1 else outputs)
        trees = [estimator.tree_ for estimator in forest.estimators_]
        sizes = [tree.node_count for tree in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        sides = np.hstack([[tree.children_left, tree.children_right] for tree in trees])
        labels = csr_array(targets, dtype=np.float32)
        self.arrays = {
            "counts": self.task.positive_counts,
            "roots": roots,
            "children": np.where(sides == _LEAF, _LEAF, sides + roots.repeat(sizes)).astype("i4"),
            "feature": np.concatenate([tree.feature for tree in trees]).astype(np.int32),
            "threshold": np.concatenate([tree.threshold for tree in trees]),
            "votes": vstack(
                [
                    _mean_by_leaf(labels, leaves, size)
                    for leaves, size in zip(forest.apply(inputs).T, sizes, strict=True)
                ],
                format="csr",
            ),
        }

    def score(self, texts: Texts) -> Scores:
        inputs = self.features.transform(texts)
        votes = [
            self._votes(inputs[i : i + _BATCH].toarray()) for i in range(0, len(texts), _BATCH)
        ]
        counts = self.arrays.get("counts", self.task.positive_counts)
        return smoothed_votes(np.vstack(votes), counts, self.task, self.params.get("blend", 0))

    def _votes(self, inputs: NDArray) -> NDArray:
        roots = self.arrays["roots"]
        children = self.arrays["children"]
        nodes = np.tile(roots, len(inputs))
        rows = np.arange(len(inputs)).repeat(len(roots))
        walking = np.flatnonzero(children[0, nodes] != _LEAF)
        while len(walking):
            at = nodes[walking]
            right = inputs[rows[walking], self.arrays["feature"][at]] > self.arrays["threshold"][at]
            nodes[walking] = children[right.astype(np.intp), at]
            walking = walking[children[0, nodes[walking]] != _LEAF]
        shares = np.full(len(nodes), 1 / len(roots))
        reached = csr_array((shares, (rows, nodes)), (len(inputs), children.shape[1]))
        return (reached @ self.arrays["votes"]).toarray()

    def save(self) -> Files:
        return self.features.save() | {"forest.safetensors": pack_arrays(self.arrays)}

    def restore(self, files: Files) -> None:
        self.features = Features.restore(files)
        self.arrays = unpack_arrays(files["forest.safetensors"])


def _mean_by_leaf(labels: csr_array, leaves: NDArray, nodes: int) -> csr_array:
    shares = (1 / np.bincount(leaves)[leaves]).astype(np.float32)
    return csr_array((shares, (leaves, np.arange(len(leaves)))), (nodes, len(leaves))) @ labels
