"""The `kernel`, `prototype` and `static` families. To predict, only a back end may need torch."""

import json
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_expit

from taxotune.classifiers.baselines.features import FEATURES_DISCLOSE, Features
from taxotune.classifiers.baselines.gram import FeatureWeights
from taxotune.classifiers.encoders.pretrained import (
    frozen_encoder,
    int8_encoder,
    source_of,
    static_encoder,
)
from taxotune.classifiers.encoders.sentence_encoder import SentenceEncoder
from taxotune.classifiers.kernel.label_propagation import weights_with_pseudo_labels
from taxotune.classifiers.kernel.leave_one_out import choose_kernel_params
from taxotune.classifiers.kernel.similarity import KernelInputs, KernelParams
from taxotune.classifiers.kernel.solving import KernelRidge, landmark_weights
from taxotune.classifiers.label_texts import label_rows
from taxotune.classifiers.learner import OneShotLearner
from taxotune.classifiers.texts import Texts
from taxotune.datasets.duplicates import first_of_each_group, groups_of
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.tree_scores import Scores, blend_down
from taxotune.search_spaces.kernel import AUTO, ROWS_TO_CHOOSE_ON, exact_rows, unlabelled_rows
from taxotune.search_spaces.ranges import Params
from taxotune.storage.files import Files, checksum, pack_arrays, unpack_arrays

# A label known by its description alone would seldom outscore those that have texts.
_BOOST_WITHOUT_TEXTS = 2.5
_STATIC_TOKENS = 8192


class Kernel(OneShotLearner):
    discloses = (
        "**Each text's** sentence vector, from which its meaning can be guessed, with weights that "
        "give its labels away; unlabelled texts' too. A sentence encoder, which can have memorised "
        f"some texts if it was tuned. {FEATURES_DISCLOSE} Their weights for each label."
    )

    def fit(self, texts: Texts, targets: LabelMatrix) -> None:
        vars(self).pop("_by_feature", None)
        self.encoder = self.encoder_for(texts)
        named, used = label_rows(self.context, names=self.params["label_names"])
        examples = _followed_by(texts, named, used)
        self.features = Features.fit(self.params, examples)
        all_targets = np.vstack([targets, self.task.targets(named)[used]]).astype(np.float32)
        parts = [part for part in (texts, texts.others(named).take(used)) if len(part)]
        inputs = KernelInputs(
            np.vstack([self.vectors(part) for part in parts]), self.features.transform(examples)
        )
        kernel_params, self.slope = self._chosen_kernel_params(
            examples, inputs, all_targets, len(texts)
        )
        self.encoder = self.adapted_encoder(examples, inputs.vectors, all_targets)
        inputs = KernelInputs(np.vstack([self.vectors(part) for part in parts]), inputs.tfidf)
        self.kernel_params = kernel_params.scaled_to(inputs.vectors)
        basis, self.weights = self._solved(inputs, all_targets, texts)
        self.basis_vectors = basis.vectors
        self._basis_tfidf = basis.tfidf
        labelled = _basis_rows(len(inputs), self.params)
        groups = groups_of(tuple(texts.take(labelled[labelled < len(texts)]).strings))
        self.distinct = first_of_each_group(groups)
        self.weights[:, ~targets.any(axis=0)] *= _BOOST_WITHOUT_TEXTS

    def score(self, texts: Texts) -> Scores:
        by_vectors = self.kernel_params.rbf(self.vectors(texts) @ self.basis_vectors.T)
        by_tfidf = self._by_feature.margins(self.features.transform(texts))
        predictions = by_vectors @ self.weights + self.kernel_params.tfidf_share * by_tfidf
        logits = self.slope * (predictions - 0.5)
        log_scores = logits if self.task.single_path else log_expit(logits)
        return blend_down(log_scores, self.task, self.params["blend"])

    def vectors(self, texts: Texts) -> NDArray[np.float32]:
        return self.encoder.vectors(
            texts, self.params["max_length"], self.params["windows"], self.context.deadline
        )

    def training_vectors(self) -> NDArray[np.float32]:
        return self.basis_vectors[self.distinct]

    def save(self) -> Files:
        facts = self.kernel_params._asdict() | {"slope": self.slope}
        by_row = {"vectors": self.basis_vectors, "weights": self.weights, "distinct": self.distinct}
        by_feature, bias = self._by_feature
        arrays = pack_arrays(by_row | {"by_feature": by_feature, "bias": bias})
        own = {"kernel.json": json.dumps(facts).encode(), "kernel.safetensors": arrays}
        return self.encoder.save() | self.features.save() | own

    def restore(self, files: Files) -> None:
        self.encoder = SentenceEncoder.restore(files)
        self.features = Features.restore(files)
        facts = json.loads(files["kernel.json"])
        arrays = unpack_arrays(files["kernel.safetensors"])
        self.slope = facts["slope"]
        self.kernel_params = KernelParams(*(facts[name] for name in KernelParams._fields))
        self.basis_vectors = arrays["vectors"]
        self.weights = arrays["weights"]
        if "tfidf" in arrays:
            self._restore_format_2(facts, arrays)
        else:
            self._by_feature = FeatureWeights(arrays["by_feature"], arrays["bias"])
            self.distinct = arrays["distinct"]

    def _restore_format_2(self, facts: dict[str, Any], arrays: dict[str, Any]) -> None:
        """It kept the training rows' TF-IDF. Saving again leaves that out."""
        self._basis_tfidf = arrays["tfidf"]
        self.distinct = np.arange(facts["labelled"])

    def encoder_for(self, texts: Texts) -> SentenceEncoder:
        if self.context.frozen_encoder:
            return self.context.frozen_encoder
        source = source_of(self.params, self.context)
        return int8_encoder(source, texts.cache) if self.params["int8"] else frozen_encoder(source)

    def adapted_encoder(
        self, examples: Texts, vectors: NDArray, targets: NDArray
    ) -> SentenceEncoder:
        """Called after leave-one-out, since no row is left out of an encoder that has learnt it."""
        return self.encoder

    @cached_property
    def _by_feature(self) -> FeatureWeights:
        return FeatureWeights.of(
            self._basis_tfidf, self.weights, self.slope * self.kernel_params.tfidf_share
        )

    def _chosen_kernel_params(
        self, examples: Texts, inputs: KernelInputs, targets: NDArray, judged: int
    ) -> tuple[KernelParams, float]:
        """Only the first `judged` rows are real texts."""
        fixed = {
            name: self.params[name] for name in KernelParams._fields if self.params[name] != AUTO
        }
        rows = _sample(len(inputs), ROWS_TO_CHOOSE_ON)

        def choose() -> list[float]:
            groups = groups_of(tuple(examples.take(rows).strings))
            kernel_params, slope = choose_kernel_params(
                inputs.take(rows),
                targets[rows],
                groups,
                rows < judged,
                self.task,
                fixed,
                self.context.deadline,
            )
            return [*kernel_params, slope]

        # Trials that differ only in how they decode, or in unlabelled texts, choose alike.
        checksums = [checksum(a.tobytes()) for a in (inputs.vectors, inputs.tfidf.data, targets)]
        *values, slope = examples.shared_json(("kernel params", fixed, checksums), choose)
        return KernelParams(*values), slope

    def _solved(
        self, inputs: KernelInputs, targets: NDArray, texts: Texts
    ) -> tuple[KernelInputs, NDArray]:
        """The rows that have weights, and those weights."""
        kernel_params = self.kernel_params
        params = self.params
        context = self.context
        if len(inputs) > exact_rows(params):
            basis = inputs.take(_basis_rows(len(inputs), params))
            return basis, landmark_weights(kernel_params, inputs, targets, basis, context.deadline)
        count = unlabelled_rows(params, len(texts.pool), len(context.unlabelled))
        if not count:
            kernel = kernel_params.kernel(*inputs.cosines(inputs))
            return inputs, KernelRidge(kernel, kernel_params.penalty).weights(targets)
        offered = context.unlabelled
        extra = texts.others([offered[row] for row in _sample(len(offered), count)])
        basis = KernelInputs.joined(
            [inputs, KernelInputs(self.vectors(extra), self.features.transform(extra))]
        )
        kernel = kernel_params.kernel(*basis.cosines(basis))
        unlabelled_weight = params["unlabelled_weight"]
        weights = weights_with_pseudo_labels(
            kernel, targets, kernel_params.penalty, unlabelled_weight, self.slope, self.task
        )
        return basis, weights


class Prototype(Kernel):
    """The kernel over an encoder that was first tuned on the training rows."""

    def encoder_for(self, texts: Texts) -> SentenceEncoder:
        return frozen_encoder(source_of(self.params, self.context))

    def adapted_encoder(
        self, examples: Texts, vectors: NDArray, targets: NDArray
    ) -> SentenceEncoder:
        from taxotune.classifiers.kernel.prototypes import tuned_encoder

        parts = self.encoder.parts
        return tuned_encoder(parts, examples, vectors, targets, self.params, self.context)


class Static(Kernel):
    """For data that is too large to run an encoder's layers on, and for quick prediction."""

    def encoder_for(self, texts: Texts) -> SentenceEncoder:
        return static_encoder(source_of(self.params, self.context))

    def vectors(self, texts: Texts) -> NDArray[np.float32]:
        return self.encoder.vectors(texts, _STATIC_TOKENS, 1, self.context.deadline)


def _followed_by(texts: Texts, named: list[Row], used: NDArray[np.intp]) -> Texts:
    """`texts`, and then the `used` rows of `named`, which have no metadata."""
    blank = ("",) * len(texts.pool_metadata[0])
    pool = [Row(t, metadata=m) for t, m in zip(texts.pool, texts.pool_metadata, strict=True)]
    joined = texts.others(pool + [row._replace(metadata=blank) for row in named])
    return joined.take(np.concatenate([texts.rows, len(pool) + used]))


def _basis_rows(rows: int, params: Params) -> NDArray[np.intp]:
    return _sample(rows, rows if rows <= exact_rows(params) else params["landmarks"])


def _sample(rows: int, most: int) -> NDArray[np.intp]:
    return np.sort(np.random.default_rng(0).permutation(rows)[:most])
