"""The `svm-chain` family: a classifier chain of RBF SVMs on mean word vectors.

Each SVM is told the answers for the siblings that come before it.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array
from scipy.special import log_expit
from sklearn.preprocessing import normalize
from sklearn.svm import SVC

from taxotune.classifiers.baselines.features import Features, smooth_idf
from taxotune.classifiers.baselines.linear import open_questions, settled_margins
from taxotune.classifiers.germeval.words import FIRST_KNOWN, WordTable
from taxotune.classifiers.learner import OneShotLearner
from taxotune.classifiers.texts import Texts
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.tree_scores import Scores, blend_down
from taxotune.search_spaces.germeval import MOST_CHAIN_ROWS
from taxotune.storage.files import Files, pack_arrays, unpack_arrays

_LOG_ODDS_PER_MARGIN = 3.0


class SvmChain(OneShotLearner):
    discloses = (
        "**Each text's** mean word vector, labels and hashed metadata, and which words occur."
    )

    def fit(self, texts: Texts, targets: LabelMatrix) -> None:
        self.vocabulary, table = WordTable.fit(self.params, self.context, texts)
        self.metadata = Features.of_metadata(self.params, texts, None)
        frequency = np.bincount(self._counts(texts).indices, minlength=len(table))
        table = table * smooth_idf(frequency, len(texts))[:, None]
        kept = np.sort(np.random.default_rng(0).permutation(len(texts))[:MOST_CHAIN_ROWS])
        texts = texts.take(kept)
        targets = targets[kept]
        vectors = normalize(self._counts(texts) @ table)
        centre = vectors.mean(axis=0)
        self.arrays = {
            "table": table,
            "centre": centre,
            "vectors": normalize(vectors - centre),
            "targets": targets,
            "weights": np.zeros(targets.shape, dtype=np.float32),
            "bias": settled_margins(targets),
        }
        if self.metadata.blocks:
            self.arrays["metadata"] = self.metadata.transform(texts)
        kernel = self._kernel(texts)
        for rows, columns in self._chains():
            linked = kernel[np.ix_(rows, rows)].astype(np.float64)
            for column in columns:
                truth = targets[rows, column]
                model = SVC(C=self.params["C"], kernel="precomputed").fit(linked, truth)
                self.arrays["weights"][rows[model.support_], column] = model.dual_coef_[0]
                self.arrays["bias"][column] = model.intercept_[0]
                self._link(linked, truth, truth)

    def score(self, texts: Texts) -> Scores:
        kernel = self._kernel(texts)
        margins = np.tile(self.arrays["bias"], (len(texts), 1))
        for rows, columns in self._chains():
            linked = kernel[:, rows]
            for column in columns:
                margins[:, column] += linked @ self.arrays["weights"][rows, column]
                self._link(linked, margins[:, column] > 0, self.arrays["targets"][rows, column])
        return blend_down(log_expit(_LOG_ODDS_PER_MARGIN * margins), self.task, 1)

    def characters_read(self, text: str) -> int:
        return self.vocabulary.characters_read(text)

    def save(self) -> Files:
        files = self.vocabulary.save() | self.metadata.save("metadata")
        return files | {"chain.safetensors": pack_arrays(self.arrays)}

    def restore(self, files: Files) -> None:
        self.vocabulary = WordTable.restore(self.params, files)
        self.metadata = Features.restore(files, "metadata")
        self.arrays = unpack_arrays(files["chain.safetensors"])

    def _chains(self) -> Iterator[tuple[NDArray, NDArray]]:
        """For each parent, its rows and its children, commonest first."""
        targets = self.arrays["targets"]
        for parent, children in self.task.tree.children.items():
            rows, columns = open_questions(targets, parent, children)
            yield rows, columns[np.argsort(-targets[:, columns].sum(axis=0), kind="stable")]

    def _counts(self, texts: Texts) -> csr_array:
        numbers = self.vocabulary.numbers(texts)
        rows, places = np.nonzero(numbers >= FIRST_KNOWN)
        shape = (len(texts), FIRST_KNOWN + len(self.vocabulary.known))
        return csr_array((np.ones(len(rows), np.float32), (rows, numbers[rows, places])), shape)

    def _kernel(self, texts: Texts) -> NDArray:
        """Texts x training rows. Between vectors of one length, RBF needs only dot products."""
        arrays = self.arrays
        vectors = normalize(normalize(self._counts(texts) @ arrays["table"]) - arrays["centre"])
        similarity = vectors @ arrays["vectors"].T
        most = 1.0
        if self.metadata.blocks:
            similarity += (self.metadata.transform(texts) @ arrays["metadata"].T).toarray()
            most += self.params["metadata_weight"]
        return np.exp(2 * self.params["gamma"] * (similarity / most - 1))

    def _link(self, kernel: NDArray, answers: NDArray, truth: NDArray) -> None:
        """Make a label one more feature. An RBF kernel is a product over its features."""
        differ = answers[:, None] != truth
        np.multiply(kernel, np.exp(-self.params["link_weight"]), out=kernel, where=differ)
