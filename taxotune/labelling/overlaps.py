"""Faults of the labelling as a whole: like texts labelled apart, and labels that may be one."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, triu

from taxotune.analysis.confusions import written_labels
from taxotune.classifiers.extreme.products import best_products
from taxotune.datasets.matrices import at
from taxotune.datasets.rows import Row
from taxotune.datasets.spelling import match_key
from taxotune.datasets.task import STOP, Task
from taxotune.datasets.taxonomy import display
from taxotune.labelling.similarity import word_profiles
from taxotune.metrics.tree_scores import Scores

_NEAR = 0.8
_NEIGHBOURS = 5
# Near copies share their rarest features, so the commoner ones need not be searched.
_FEATURES_SEARCHED = 12
_PAIRS_AT_ONCE = 20_000

_LEAST_OVERLAP = 0.85
_FEWEST_TEXTS = 8
# Labels that the model cannot learn at all look alike to it too. So on their texts the two together
# must get this far from chance towards certainty.
_LEAST_LEARNT = 0.15


def near_duplicates(rows: Sequence[Row], task: Task) -> pd.DataFrame:
    """Pairs of nearly equal texts with different labels, the most alike first."""
    copies: dict[str, int] = {}
    groups = [copies.setdefault(match_key(row.text), len(copies)) for row in rows]
    first_of_kind: dict[tuple, int] = {}
    for index, row in enumerate(rows):
        first_of_kind.setdefault((groups[index], row.labels), index)
    kinds = defaultdict(list)
    for (group, _), index in first_of_kind.items():
        kinds[group].append(index)
    pairs = [(own[0], other, 1.0) for own in kinds.values() for other in own[1:]]
    for left, right, similarity in _near_pairs([rows[own[0]] for own in kinds.values()]):
        a = kinds[left][0]
        b = kinds[right][0]
        pairs += [(a, b, similarity)] if rows[a].labels != rows[b].labels else []
    labels = written_labels(task.targets(rows), task.taxonomy)

    def described(index: int) -> tuple:
        row = rows[index]
        place = f"{row.position} of the validation file" if row.in_validation_file else row.position
        return place, row.text, labels[index]

    return pd.DataFrame(
        [(*described(a), *described(b), s) for a, b, s in sorted(pairs, key=lambda p: -p[2])],
        columns=["row", "text", "given", "other_row", "other_text", "other_given", "similarity"],
    )


def _near_pairs(rows: Sequence[Row]) -> list[tuple[int, int, float]]:
    profiles = word_profiles(rows)
    keys = _heaviest_shared(profiles)
    found = best_products(keys, keys.T.tocsr(), _NEIGHBOURS + 1)
    left, right = triu(found + found.T, k=1).nonzero()
    pairs: list[tuple[int, int, float]] = []
    for start in range(0, len(left), _PAIRS_AT_ONCE):
        a = left[start : start + _PAIRS_AT_ONCE]
        b = right[start : start + _PAIRS_AT_ONCE]
        cosines = (profiles[a] * profiles[b]).sum(axis=1).astype(float).round(3)
        near = cosines >= _NEAR
        pairs += zip(a[near].tolist(), b[near].tolist(), cosines[near].tolist(), strict=True)
    return pairs


def _heaviest_shared(profiles: csr_array) -> csr_array:
    """Each row's few heaviest features among those that another row has too."""
    shared = profiles[:, np.bincount(profiles.indices, minlength=profiles.shape[1]) > 1]
    for start, end in zip(shared.indptr, shared.indptr[1:], strict=False):
        weights = shared.data[start:end]
        weights[np.argsort(-weights, kind="stable")[_FEATURES_SEARCHED:]] = 0
    shared.eliminate_zeros()
    return shared


def overlapping_labels(rows: Sequence[Row], task: Task, probabilities: Scores) -> pd.DataFrame:
    """Pairs of labels that the model cannot tell apart, the closest first.

    The overlap is 1 if each label is as likely on the other's texts as on its own, and 0 if it
    never comes up there.
    """
    counts = np.array(task.counts)
    ends = task.tree.leaves[counts[task.tree.leaves] >= _FEWEST_TEXTS]
    counts = counts[ends]
    given = csr_array(task.targets(rows)[:, ends], dtype=np.float32)
    # Row a, column b: the mean probability of label b on the texts of label a.
    mean = csr_array(csr_array(given.T @ probabilities[:, ends]) / counts[:, None])
    a, b = triu(mean * mean.T, k=1).nonzero()
    own = mean.diagonal()
    b_on_a = at(mean, a, b)
    a_on_b = at(mean, b, a)
    overlap = np.sqrt(b_on_a * a_on_b / np.maximum(own[a] * own[b], b_on_a * a_on_b))
    either = np.minimum(own[a] + b_on_a, own[b] + a_on_b)
    by_chance = counts[a] + counts[b]
    learnt = either * len(rows) - by_chance >= _LEAST_LEARNT * (len(rows) - by_chance)
    names = [display(tuple(n for n in task.tree.nodes[end] if n != STOP)) for end in ends]
    found = [
        (names[a[i]], names[b[i]], counts[a[i]], counts[b[i]], round(float(overlap[i]), 3))
        for i in np.flatnonzero(learnt & (overlap >= _LEAST_OVERLAP))
    ]
    table = pd.DataFrame(found, columns=["label", "other_label", "texts", "other_texts", "overlap"])
    return table.sort_values("overlap", ascending=False, ignore_index=True)
