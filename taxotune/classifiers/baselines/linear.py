"""The `svm`, `logistic` and `ridge` families."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, vstack
from scipy.special import log_expit

from taxotune.classifiers.baselines.features import FEATURES_DISCLOSE, Features
from taxotune.classifiers.baselines.gram import FeatureWeights, similarities
from taxotune.classifiers.baselines.solvers import Objective, solve_by_blocks, solve_by_gram
from taxotune.classifiers.learner import OneShotLearner
from taxotune.classifiers.texts import Texts
from taxotune.datasets.taxonomy import ROOT, LabelMatrix
from taxotune.metrics.tree_scores import Scores, blend_down
from taxotune.search_spaces.baselines import prefers_gram
from taxotune.storage.files import Files, pack_arrays, unpack_arrays

_CERTAIN_MARGIN = 3.0
# Beyond this, each label keeps only its largest weights: a million features times some hundred
# labels would be gigabytes, nearly all of them close to zero. A sparse weight takes twice the room,
# so up to twice this many all are kept.
_MOST_WEIGHTS = 30_000_000

Solution = tuple[NDArray, float]
"""One label's weights and intercept."""


class Linear(OneShotLearner):
    discloses = f"{FEATURES_DISCLOSE} Their weights for each label."
    keeps_rows = False

    loss: str
    log_odds_per_margin: float
    training_rows: list[csr_array]
    """For each block of features. Empty unless it was solved by the Gram matrix."""
    weights: NDArray
    """Training rows x labels: the dual form, which is there only with `training_rows`."""
    _trained_pool = ""

    def fit(self, texts: Texts, targets: LabelMatrix) -> None:
        self.features = Features.fit(self.params, texts)
        self._trained_pool = texts.pool_digest
        blocks = [block.transform(texts) for block in self.features.blocks]
        nonzeros = sum(block.nnz for block in blocks)
        by_gram = prefers_gram(self.params, len(texts), targets.shape[1], nonzeros)
        self.training_rows = blocks if by_gram else []
        self.bias = settled_margins(targets)
        vars(self).pop("_by_feature", None)
        if by_gram:
            self._fit_by_gram(similarities(self.features, texts, blocks), targets)
        else:
            self._fit_by_features(self.features.transform(texts), targets)

    def score(self, texts: Texts) -> Scores:
        margins = self._margins(texts)
        blend = self.params.get("blend", 0)
        # A local classifier has never seen texts of other parents, so its parent counts in full.
        if self.params.get("strategy") == "local":
            blend += 1
        return blend_down(log_expit(self.log_odds_per_margin * margins), self.task, blend)

    def save(self) -> Files:
        arrays = self._by_feature._asdict()
        return self.features.save() | {"linear.safetensors": pack_arrays(arrays)}

    def restore(self, files: Files) -> None:
        self.features = Features.restore(files)
        arrays = unpack_arrays(files["linear.safetensors"])
        self.training_rows = []
        if "rows0" in arrays:
            self._restore_formats_1_and_2(arrays)
        else:
            self._by_feature = FeatureWeights(arrays["weights"], arrays["bias"])

    def _restore_formats_1_and_2(self, arrays: dict[str, Any]) -> None:
        """They kept the training rows, with weights for those. Saving again leaves the rows out."""
        self.training_rows = [arrays[f"rows{i}"] for i in range(len(self.features.blocks))]
        self.weights = arrays["weights"]
        self.bias = arrays["bias"]

    def _margins(self, texts: Texts) -> NDArray:
        if self.training_rows and texts.pool_digest == self._trained_pool:
            # Validation rows: other trials have left their similarities in the cache.
            return similarities(self.features, texts, self.training_rows) @ self.weights + self.bias
        return self._by_feature.margins(self.features.transform(texts))

    @cached_property
    def _by_feature(self) -> FeatureWeights:
        """The primal form. A solver that works on the features sets it directly."""
        rows = self.features.join(self.training_rows)
        found = FeatureWeights.of(rows, self.weights, self.log_odds_per_margin)
        return found._replace(bias=found.bias + self.bias)

    def _problems(
        self, targets: LabelMatrix
    ) -> Iterator[tuple[NDArray, NDArray, NDArray, NDArray]]:
        """Rows, columns, signs and costs: all labels at once, or each parent's children."""
        local = self.params.get("strategy") == "local"
        groups = self.task.tree.children if local else {ROOT: np.arange(targets.shape[1])}
        for parent, columns in groups.items():
            rows, varied = open_questions(targets, parent, columns)
            if len(varied):
                truth = targets[np.ix_(rows, varied)]
                yield rows, varied, np.where(truth, 1, -1).astype(np.float32), self._costs(truth)

    def _costs(self, truth: LabelMatrix) -> NDArray:
        odds_against = (~truth).sum(axis=0) / truth.sum(axis=0)
        return np.where(truth, odds_against ** self.params.get("balance", 0), 1).astype(np.float32)

    @property
    def _objective(self) -> Objective:
        return Objective(self.loss, self.params["C"])

    def _fit_by_gram(self, products: NDArray, targets: LabelMatrix) -> None:
        self.weights = np.zeros(targets.shape, dtype=np.float32)
        for rows, columns, signs, costs in self._problems(targets):
            own = products if len(rows) == len(targets) else products[rows][:, rows]
            weights = solve_by_gram(self._objective, own, signs, costs)
            self.weights[np.ix_(rows, columns)] = weights
            self.bias[columns] = weights.sum(axis=0)

    def _fit_by_features(self, inputs: csr_array, targets: LabelMatrix) -> None:
        height, width = inputs.shape
        labels = targets.shape[1]
        dropped = width - _MOST_WEIGHTS // labels
        dense = dropped <= width // 2
        by_label: Any = (
            np.zeros((labels, width), "f4") if dense else [csr_array((1, width))] * labels
        )
        for rows, columns, signs, costs in self._problems(targets):
            solved = self._solve(inputs if len(rows) == height else inputs[rows], signs, costs)
            for column, (weights, bias) in zip(columns, solved, strict=True):
                if not dense:
                    weights[np.argpartition(np.abs(weights), dropped)[:dropped]] = 0
                by_label[column] = weights if dense else csr_array(weights[None])
                self.bias[column] = bias
        by_feature = by_label.T.copy() if dense else vstack(by_label, "csr", "f4").T.tocsr()
        self._by_feature = FeatureWeights(by_feature, self.bias)

    def _solve(self, inputs: csr_array, signs: NDArray, costs: NDArray) -> Iterator[Solution]:
        return solve_by_blocks(self._objective, inputs, signs, costs, self.context.deadline)


def settled_margins(targets: LabelMatrix) -> NDArray:
    """For the labels that are no open question: the training rows always, or never, have them."""
    return np.where(targets.any(axis=0), _CERTAIN_MARGIN, -_CERTAIN_MARGIN).astype(np.float32)


def open_questions(targets: LabelMatrix, parent: int, columns: NDArray) -> tuple[NDArray, NDArray]:
    """The rows under `parent`, and those of `columns` that some of them have and some lack."""
    rows = np.arange(len(targets)) if parent == ROOT else np.flatnonzero(targets[:, parent])
    positives = targets[np.ix_(rows, columns)].sum(axis=0)
    return rows, columns[(positives > 0) & (positives < len(rows))]


class Svm(Linear):
    loss = "svm"
    log_odds_per_margin = 4.0


class Ridge(Linear):
    loss = "ridge"
    log_odds_per_margin = 4.0


class Logistic(Linear):
    loss = "logistic"
    log_odds_per_margin = 1.0

    def _solve(self, inputs: csr_array, signs: NDArray, costs: NDArray) -> Iterator[Solution]:
        if not self.params.get("naive_bayes"):
            yield from super()._solve(inputs, signs, costs)
            return
        from sklearn.linear_model import LogisticRegression

        # Each label scales the features by its own log-count ratios, so no work is shared.
        model = LogisticRegression(C=self.params["C"], solver="liblinear", random_state=0)
        for label_signs, label_costs in zip(signs.T, costs.T, strict=True):
            inside = 1 + (label_signs == 1) @ inputs
            outside = 1 + (label_signs == -1) @ inputs
            ratios = np.log(inside / inside.sum() / (outside / outside.sum()))
            model.fit((inputs * ratios).tocsr(), label_signs, sample_weight=label_costs)
            yield model.coef_[0] * ratios, model.intercept_[0]
