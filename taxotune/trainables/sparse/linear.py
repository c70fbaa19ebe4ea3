"""The `svm`, `logistic` and `ridge` families."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, issparse, vstack
from scipy.special import log_expit
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.svm import LinearSVC

from taxotune.corpus.taxonomy import ROOT, LabelMatrix
from taxotune.scoring.tree_scores import Scores, blend_down
from taxotune.search_spaces.sparse import prefers_gram
from taxotune.store.files import Files, pack_arrays, unpack_arrays
from taxotune.trainables.learner import OneShotLearner
from taxotune.trainables.sparse.features import Features
from taxotune.trainables.sparse.gram import similarities, solve_dual
from taxotune.trainables.texts import Texts

# The margin of a label that the training rows always, or never, have.
_CERTAIN = 3.0
_RIDGE_ITERATIONS = 40
_RIDGE_LABELS_AT_ONCE = 64
# Beyond this, each label keeps only its largest weights: a million features times some hundred
# labels would be gigabytes, nearly all of them close to zero.
_MOST_WEIGHTS = 30_000_000

Solution = tuple[NDArray, float]
"""One label's weights and intercept."""


class Linear(OneShotLearner):
    loss: str
    log_odds_per_margin: float
    weights: Any
    """Training rows or features x labels; sparse where dense would be too large."""

    def fit(self, texts: Texts, targets: LabelMatrix) -> None:
        self.features = Features.fit(self.params, texts)
        blocks = [block.transform(texts) for block in self.features.blocks]
        dual = prefers_gram(len(texts), targets.shape[1], sum(block.nnz for block in blocks))
        self.training_rows = blocks if dual else []
        inputs = self._inputs(texts)
        self.bias = np.where(targets.any(axis=0), _CERTAIN, -_CERTAIN).astype(np.float32)
        if dual:
            self._fit_dual(inputs, targets)
        else:
            self._fit_primal(inputs, targets)

    def score(self, texts: Texts) -> Scores:
        products = self._inputs(texts) @ self.weights
        margins = (products.toarray() if issparse(products) else products) + self.bias
        # A local classifier has never seen texts of other parents, so its parent counts in full.
        blend = self.params.get("blend", 0) + (self.params.get("strategy") == "local")
        return blend_down(log_expit(self.log_odds_per_margin * margins), self.task, blend)

    def save(self) -> Files:
        arrays = {"weights": self.weights, "bias": self.bias}
        arrays |= {f"rows{i}": rows for i, rows in enumerate(self.training_rows)}
        return self.features.save() | {"linear.safetensors": pack_arrays(arrays)}

    def restore(self, files: Files) -> None:
        self.features, arrays = Features.restore(files), unpack_arrays(files["linear.safetensors"])
        self.weights, self.bias = arrays.pop("weights"), arrays.pop("bias")
        self.training_rows = [arrays[f"rows{i}"] for i in range(len(arrays))]

    def _inputs(self, texts: Texts) -> NDArray | csr_array:
        if self.training_rows:
            return similarities(self.features, texts, self.training_rows)
        return self.features.transform(texts)

    def _problems(
        self, targets: LabelMatrix
    ) -> Iterator[tuple[NDArray, NDArray, NDArray, NDArray]]:
        """Rows, columns, signs and costs: all labels at once, or each parent's children."""
        local = self.params.get("strategy") == "local"
        groups = self.task.tree.children if local else {ROOT: np.arange(targets.shape[1])}
        for parent, columns in groups.items():
            rows = np.arange(len(targets)) if parent == ROOT else np.flatnonzero(targets[:, parent])
            positives = targets[np.ix_(rows, columns)].sum(axis=0)
            varied = columns[(positives > 0) & (positives < len(rows))]
            if len(varied):
                truth = targets[np.ix_(rows, varied)]
                yield rows, varied, np.where(truth, 1, -1).astype(np.float32), self._costs(truth)

    def _costs(self, truth: LabelMatrix) -> NDArray:
        odds_against = (~truth).sum(axis=0) / truth.sum(axis=0)
        return np.where(truth, odds_against ** self.params.get("balance", 0), 1).astype(np.float32)

    def _fit_dual(self, products: NDArray, targets: LabelMatrix) -> None:
        self.weights = np.zeros(targets.shape, dtype=np.float32)
        for rows, columns, signs, costs in self._problems(targets):
            # Adding 1 gives every row a constant feature, which is liblinear's intercept too.
            kernel = products[np.ix_(rows, rows)] + 1
            weights = solve_dual(kernel, signs, costs, self.loss, self.params["C"])
            self.weights[np.ix_(rows, columns)], self.bias[columns] = weights, weights.sum(axis=0)

    def _fit_primal(self, inputs: csr_array, targets: LabelMatrix) -> None:
        (_, width), labels = inputs.shape, targets.shape[1]
        by_label = [csr_array((1, width), dtype=np.float32)] * labels
        dropped = width - _MOST_WEIGHTS // labels
        for rows, columns, signs, costs in self._problems(targets):
            solved = self._solve_primal(inputs[rows], signs, costs)
            for column, (weights, bias) in zip(columns, solved, strict=True):
                if dropped > 0:
                    weights[np.argpartition(np.abs(weights), dropped)[:dropped]] = 0
                by_label[column], self.bias[column] = (
                    csr_array(weights[None], dtype=np.float32),
                    bias,
                )
        self.weights = vstack(by_label, format="csr").T.tocsr()
        if dropped <= width // 2:
            self.weights = self.weights.toarray()

    def _solve_primal(
        self, inputs: csr_array, signs: NDArray, costs: NDArray
    ) -> Iterator[Solution]:
        inputs = inputs.astype(np.float64)
        for label_signs, label_costs in zip(signs.T, costs.T, strict=True):
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                model = self._estimator().fit(inputs, label_signs, sample_weight=label_costs)
            yield model.coef_[0], model.intercept_[0]

    def _estimator(self) -> LinearSVC | LogisticRegression:
        shared = {"C": self.params["C"], "dual": True, "tol": 0.05, "max_iter": 100}
        if self.loss == "svm":
            return LinearSVC(**shared, random_state=self.setting.seed)
        return LogisticRegression(**shared, solver="liblinear", random_state=self.setting.seed)


class Svm(Linear):
    loss, log_odds_per_margin = "svm", 4.0


class Logistic(Linear):
    loss, log_odds_per_margin = "logistic", 1.0


class Ridge(Linear):
    loss, log_odds_per_margin = "ridge", 4.0

    def _solve_primal(
        self, inputs: csr_array, signs: NDArray, costs: NDArray
    ) -> Iterator[Solution]:
        transposed = inputs.T.tocsr()
        for start in range(0, signs.shape[1], _RIDGE_LABELS_AT_ONCE):
            dual = self._by_rows(
                inputs, transposed, signs[:, start : start + _RIDGE_LABELS_AT_ONCE]
            )
            yield from zip((transposed @ dual).T, dual.sum(axis=0), strict=True)

    def _by_rows(self, inputs: csr_array, transposed: csr_array, signs: NDArray) -> NDArray:
        """Conjugate gradients for many labels together: scikit-learn's take one at a time."""
        penalty = np.float32(1 / (2 * self.params["C"]))
        solution, residual, direction = np.zeros_like(signs), signs.copy(), signs.copy()
        error = np.square(residual).sum(axis=0)
        for _ in range(_RIDGE_ITERATIONS):
            image = inputs @ (transposed @ direction) + direction.sum(axis=0) + penalty * direction
            step = error / np.maximum((direction * image).sum(axis=0), 1e-20)
            solution += step * direction
            residual -= step * image
            previous, error = error, np.square(residual).sum(axis=0)
            if error.max() < 1e-4 * len(signs):
                break
            direction = residual + error / np.maximum(previous, 1e-20) * direction
        return solution
