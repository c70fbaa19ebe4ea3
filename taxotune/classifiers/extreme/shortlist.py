"""The `shortlist` family, for extreme multi-label classification (many thousands of labels).

It retrieves candidate labels for a text, and then reranks them.
"""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from taxotune.classifiers.baselines.features import FEATURES_DISCLOSE
from taxotune.classifiers.deadline import DeadlineGuard
from taxotune.classifiers.extreme import retrieval
from taxotune.classifiers.extreme.evidence import Shortlisted, shortlisted
from taxotune.classifiers.extreme.reranker import Reranker
from taxotune.classifiers.extreme.views import View, ViewInputs, label_texts, view_names
from taxotune.classifiers.learner import OneShotLearner
from taxotune.classifiers.texts import Texts
from taxotune.classifiers.threads import usable_cpus
from taxotune.datasets.matrices import at, scaled_rows, stack, stored_rows, with_values
from taxotune.datasets.taxonomy import LabelMatrix
from taxotune.metrics.tree_scores import Scores, in_form_of
from taxotune.search_spaces.extreme import reranking_blocks
from taxotune.storage.files import Files, pack_arrays, unpack_arrays

_TEXTS_AT_ONCE = 1000
_MOST_THREADS = 4
# The time to index a text, over the time to search for one.
_INDEXING_PER_SEARCH = 0.1
_WRONG_SHARE = 0.25
_MOST_HIDDEN_SHARE = 0.1
_FEWEST_SECOND_TEXTS = 30


class Shortlist(OneShotLearner):
    discloses = (
        "**Each text's** hashed word counts and labels, from which its words can be recovered. "
        f"Hashes of the words in the labels' descriptions. {FEATURES_DISCLOSE}"
    )

    takes_sparse = True
    reranker: Reranker | None
    _threads = 1
    """A trial shares the machine with others. A saved model may use more of it."""

    def fit(self, texts: Texts, targets: LabelMatrix) -> None:
        tree = self.task.tree
        targets = csr_array(targets)
        kinds = {"ends": tree.ends(targets)}
        if len(tree.levels) > 1:
            kinds["branches"] = _only(targets, ~tree.is_leaf | (tree.depths == 1))
        counts = kinds["ends"].sum(axis=0)
        nameable = np.flatnonzero((counts > 0) | (self.task.listed & tree.is_leaf))
        labels = label_texts(tree, nameable.tolist(), self.context.descriptions)
        fitted = [View.fit(name, self.params, texts, labels) for name in view_names(self.params)]
        self.views = [view for view, _ in fitted]
        inputs = [own for _, own in fitted]
        blocks, size = reranking_blocks(self.params, len(texts))
        work = (blocks + 1) * _INDEXING_PER_SEARCH * len(texts) + blocks * size
        guard = DeadlineGuard(work * (1 + self.context.later_runs), self.context.deadline)
        # Where labels have one text each, a held-out text's label would never be in the indexes.
        learnable = np.sum(counts.clip(min=1) - 1) >= _FEWEST_SECOND_TEXTS
        cases = list(self._cases(inputs, kinds, guard)) if blocks and learnable else []
        self.reranker = None
        if any(right.any() for _, right in cases):
            evidence, right = map(np.concatenate, zip(*cases, strict=True))
            self.reranker = Reranker.fit(evidence, right, _WRONG_SHARE)
        self._index([own for own, _ in inputs], kinds, guard)

    def score(self, texts: Texts) -> Scores:
        inputs = [view.inputs(texts) for view in self.views]
        scores = [self._scores(self._search(inputs, rows)) for rows in _batches(len(texts))]
        return in_form_of(self.task, stack(scores))

    def save(self) -> Files:
        files = {"counts.safetensors": pack_arrays({"counts": self.counts})}
        if self.reranker:
            files["reranker.safetensors"] = pack_arrays(self.reranker.arrays)
        for view, index in zip(self.views, self.indexes, strict=True):
            files |= view.save() | {f"{view.name}-index.safetensors": pack_arrays(index)}
        return files

    def restore(self, files: Files) -> None:
        names = view_names(self.params)
        saved = files.get("reranker.safetensors")
        self.views = [View.restore(name, self.params, files) for name in names]
        self.indexes = [unpack_arrays(files[f"{name}-index.safetensors"]) for name in names]
        self.counts = unpack_arrays(files["counts.safetensors"])["counts"]
        self.reranker = Reranker(unpack_arrays(saved)) if saved else None
        self._threads = min(usable_cpus(), _MOST_THREADS)

    def _index(
        self, inputs: list[csr_array], kinds: dict[str, csr_array], guard: DeadlineGuard
    ) -> None:
        """`kinds` holds the texts' path ends and, in a hierarchy, the branches above them."""
        kinds = {kind: labels.astype(np.float32) for kind, labels in kinds.items()}
        self.counts = kinds["ends"].sum(axis=0)
        self.indexes = []
        for own in inputs:
            self.indexes.append(retrieval.index_of_texts(own, kinds))
            guard.step(_INDEXING_PER_SEARCH * own.shape[0] / len(inputs))

    def _cases(
        self, inputs: list[ViewInputs], kinds: dict[str, csr_array], guard: DeadlineGuard
    ) -> Iterator[tuple[NDArray, NDArray]]:
        """Evidence, and whether it was right, for texts that the indexes did not hold."""
        random = np.random.default_rng(0)
        ends = kinds["ends"]
        blocks, size = reranking_blocks(self.params, ends.shape[0])
        order = random.permutation(ends.shape[0])
        has_texts = ends.sum(axis=0) > 0
        for block in np.array_split(order[: blocks * size], blocks):
            others = np.setdiff1d(order, block)
            visible = ~self._hidden(has_texts, random)
            shown = {kind: _only(labels[others], visible) for kind, labels in kinds.items()}
            self._index([own[others] for own, _ in inputs], shown, guard)
            # Where labels are listed, one without a text would only ever be wrong here.
            counted = has_texts if self.task.listed else self.counts > 0
            for batch in _batches(len(block)):
                candidates, evidence = self._search(inputs, block[batch])
                right = at(ends, block[batch][stored_rows(candidates)], candidates.indices)
                kept = right | (random.random(len(right)) < _WRONG_SHARE)
                kept &= counted[candidates.indices]
                yield evidence[kept], right[kept]
                guard.step(len(batch))

    def _hidden(self, has_texts: NDArray, random: np.random.Generator) -> NDArray:
        """Labels that play those without a text, so that the reranker learns to trust a name."""
        is_leaf = self.task.tree.is_leaf
        share = 0.0
        if self.task.listed:
            share = min(np.mean(~has_texts[is_leaf]), _MOST_HIDDEN_SHARE)
        return is_leaf & (random.random(len(is_leaf)) < share)

    def _search(self, inputs: list[ViewInputs], rows: NDArray) -> Shortlisted:
        params = self.params
        of_texts = []
        sources: dict[Any, Any] = {}
        for view, index, (own, as_names) in zip(self.views, self.indexes, inputs, strict=True):
            queries = own[rows]
            found, nearest = retrieval.search_texts(
                index, queries, params["neighbours"], params["sharpness"], self._threads
            )
            found |= retrieval.search_names(view.name_index, as_names[rows], self._threads)
            sources |= {f"{view.name} {name}": scores for name, scores in found.items()}
            of_texts += [nearest, np.log1p(np.diff(queries.indptr))]
        return shortlisted(sources, of_texts, self.counts, self.task.tree, params["candidates"])

    def _scores(self, found: Shortlisted) -> Scores:
        candidates, evidence = found
        own = self.reranker.probabilities(evidence) if self.reranker else candidates.data
        ends = with_values(candidates, own.clip(1e-6, 1 - 1e-6))
        if self.task.single_path:
            scores = scaled_rows(ends, 1 / ends.sum(axis=1).clip(min=1)) @ self._ancestors
        else:
            # A parent applies unless none of the labels below it does.
            scores = -((-ends).log1p() @ self._ancestors).expm1()
        scores.sort_indices()
        return with_values(scores, scores.data.clip(max=1))

    @cached_property
    def _ancestors(self) -> csr_array:
        nodes = np.arange(len(self.task.tree))
        return self.task.tree.closed(nodes, nodes, len(nodes), sparse=True).astype(np.float32)


def _batches(texts: int) -> list[NDArray]:
    return np.array_split(np.arange(texts), 1 + (texts - 1) // _TEXTS_AT_ONCE)


def _only(labels: csr_array, columns: NDArray[np.bool_]) -> csr_array:
    kept = with_values(labels, columns[labels.indices])
    kept.eliminate_zeros()
    return kept
