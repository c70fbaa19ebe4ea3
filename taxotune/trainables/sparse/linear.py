"""The `svm`, `logistic` and `ridge` families."""

import warnings
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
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


class Linear(OneShotLearner):
    loss: str
    log_odds_per_margin: float

    def fit(self, texts: Texts, targets: LabelMatrix) -> None:
        self.features = Features.fit(self.params, texts)
        blocks = [block.transform(texts) for block in self.features.blocks]
        dual = prefers_gram(len(texts), targets.shape[1], sum(block.nnz for block in blocks))
        self.training_rows = blocks if dual else []
        inputs = self._inputs(texts)
        self.weights = np.zeros((inputs.shape[1], targets.shape[1]), dtype=np.float32)
        self.bias = np.where(targets.any(axis=0), _CERTAIN, -_CERTAIN).astype(np.float32)
        for rows, columns in self._problems(targets):
            truth = targets[np.ix_(rows, columns)]
            signs, costs = np.where(truth, 1, -1).astype(np.float32), self._costs(truth)
            if dual:
                # Adding 1 gives every row a constant feature, which is liblinear's intercept too.
                kernel = inputs[np.ix_(rows, rows)] + 1
                weights = solve_dual(kernel, signs, costs, self.loss, self.params["C"])
                self.weights[np.ix_(rows, columns)], self.bias[columns] = weights, weights.sum(0)
            else:
                solved = self._solve_primal(inputs[rows], signs, costs)
                self.weights[:, columns], self.bias[columns] = solved[:-1], solved[-1]

    def score(self, texts: Texts) -> Scores:
        margins = self._inputs(texts) @ self.weights + self.bias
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

    def _problems(self, targets: LabelMatrix) -> Iterator[tuple[NDArray, NDArray]]:
        """Rows, and the columns that they tell apart: all at once, or each parent's children."""
        local = self.params.get("strategy") == "local"
        groups = self.task.tree.children if local else {ROOT: np.arange(targets.shape[1])}
        for parent, columns in groups.items():
            rows = np.arange(len(targets)) if parent == ROOT else np.flatnonzero(targets[:, parent])
            positives = targets[np.ix_(rows, columns)].sum(axis=0)
            varied = columns[(positives > 0) & (positives < len(rows))]
            if len(varied):
                yield rows, varied

    def _costs(self, truth: LabelMatrix) -> NDArray:
        odds_against = (~truth).sum(axis=0) / truth.sum(axis=0)
        return np.where(truth, odds_against ** self.params.get("balance", 0), 1).astype(np.float32)

    def _solve_primal(self, inputs: csr_array, signs: NDArray, costs: NDArray) -> NDArray:
        """(Features + 1) x labels, the intercepts last."""
        inputs, solved = inputs.astype(np.float64), []
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            for label_signs, label_costs in zip(signs.T, costs.T, strict=True):
                model = self._estimator().fit(inputs, label_signs, sample_weight=label_costs)
                solved.append(np.append(model.coef_, model.intercept_).astype(np.float32))
        return np.column_stack(solved)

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

    def _solve_primal(self, inputs: csr_array, signs: NDArray, costs: NDArray) -> NDArray:
        """Conjugate gradients for all labels together: scikit-learn's take one at a time."""
        transposed, penalty = inputs.T.tocsr(), np.float32(1 / (2 * self.params["C"]))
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
        return np.vstack([transposed @ solution, solution.sum(axis=0)])
