"""Indexes that find a text's likely labels in a time that does not depend on their size.

Each is features x rows or features x labels, and keeps only every feature's heaviest entries.
"""

import numpy as np
from scipy.sparse import csr_array

from taxotune.classifiers.extreme.products import best_products
from taxotune.datasets.matrices import keep_largest, row_max, scaled_rows, with_values

_ENTRIES_OF_A_FEATURE = 300
_FEATURES_OF_A_CENTROID = 300
_RULES_OF_A_FEATURE = 20
# A word that one text has gives that text's labels a third, and not certainty.
_RULE_DOUBT = 2
_LABELS_FOUND = 100

Index = dict[str, csr_array]
Sources = dict[str, csr_array]
"""Texts x labels, by the name of the method that gave the scores."""


def index_of_texts(inputs: csr_array, targets: dict[str, csr_array]) -> Index:
    """`targets` holds texts x labels for each kind of label."""
    by_feature = inputs.T.tocsr()
    index = {"texts": keep_largest(by_feature, _ENTRIES_OF_A_FEATURE)}
    occurs = _binary(by_feature)
    for kind, labels in targets.items():
        centroids = keep_largest(_unit_rows(labels.T.tocsr() @ inputs), _FEATURES_OF_A_CENTROID)
        together = best_products(occurs, labels, _RULES_OF_A_FEATURE)
        index[f"{kind} votes"] = labels
        index[f"{kind} centroids"] = keep_largest(centroids.T.tocsr(), _ENTRIES_OF_A_FEATURE)
        index[f"{kind} rules"] = scaled_rows(together, 1 / (np.diff(occurs.indptr) + _RULE_DOUBT))
    return index


def search_texts(
    index: Index, queries: csr_array, neighbours: int, sharpness: float, threads: int
) -> tuple[Sources, np.ndarray]:
    """What the training texts say, and the similarity of the nearest one."""
    similar = best_products(queries, index["texts"], neighbours, threads)
    nearest = row_max(similar)
    weights = with_values(similar, relative(similar).data ** np.float32(sharpness))
    weights = scaled_rows(weights, 1 / weights.sum(axis=1).clip(min=1))
    return {
        name: best_products(
            weights if name.endswith("votes") else queries, part, _LABELS_FOUND, threads
        )
        for name, part in index.items()
        if name != "texts"
    }, nearest


def index_of_names(names: csr_array, descriptions: csr_array) -> Index:
    """Both are labels x features, in rows of unit length."""
    parts = {"ends names": names.power(2), "ends descriptions": descriptions}
    return {n: keep_largest(part.T.tocsr(), _ENTRIES_OF_A_FEATURE) for n, part in parts.items()}


def search_names(index: Index, inputs: csr_array, threads: int) -> Sources:
    """The share of a label's name that a text holds, and its cosine to the description."""
    queries = {"ends names": _binary(inputs), "ends descriptions": inputs}
    return {
        name: best_products(queries[name], part, _LABELS_FOUND, threads)
        for name, part in index.items()
    }


def relative(scores: csr_array) -> csr_array:
    """To each row's largest."""
    return scaled_rows(scores, 1 / row_max(scores).clip(min=1e-9))


def _binary(matrix: csr_array) -> csr_array:
    return csr_array((np.ones_like(matrix.data), matrix.indices, matrix.indptr), matrix.shape)


def _unit_rows(matrix: csr_array) -> csr_array:
    return scaled_rows(matrix, 1 / np.sqrt(matrix.power(2).sum(axis=1)).clip(min=1e-9))
