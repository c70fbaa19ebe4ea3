"""From what several methods found to one shortlist, with the evidence for each candidate."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from taxotune.classifiers.extreme.retrieval import Sources, relative
from taxotune.datasets.matrices import at, keep_largest, row_max, stored_rows, with_values
from taxotune.datasets.taxonomy import Taxonomy

_WEIGHTS = {"votes": 1.0, "centroids": 1.0, "rules": 1.0, "names": 0.5, "descriptions": 0.5}
_PRIOR_WEIGHT = 1e-3


class Shortlisted(NamedTuple):
    candidates: csr_array
    """Texts x labels: how well the methods agree on each, from 0 to 1."""
    evidence: NDArray
    """With a row for each value of `candidates`."""


def shortlisted(
    sources: Sources, of_texts: list[NDArray], counts: NDArray, tree: Taxonomy, length: int
) -> Shortlisted:
    """A source's name ends in its kind of label and its method. `of_texts` describe the texts."""
    ends = {name: own for name, own in sorted(sources.items()) if " ends " in name}
    branches = {name: own for name, own in sorted(sources.items()) if name not in ends}
    agreement = _agreement(ends) + _commonest(counts, len(of_texts[0]), length)
    if branches:
        parents = at(_agreement(branches), stored_rows(agreement), tree.parents[agreement.indices])
        is_top = tree.depths[agreement.indices] == 1
        agreement.data *= np.where(is_top, 1, (1 + parents) / 2)
    candidates = keep_largest(agreement, length)
    candidates.sort_indices()
    rows = stored_rows(candidates)
    columns = candidates.indices

    evidence = [np.log1p(counts[columns]), *(values[rows] for values in of_texts)]
    for source in [candidates, *ends.values()]:
        evidence += _own_and_relative(source, rows, columns)
    # A label's parent, and its branch at the top.
    parents = tree.lineage[columns, (tree.depths[columns] - 2).clip(min=0)]
    for source in branches.values():
        for above in (parents, tree.lineage[columns, 0]):
            evidence += _own_and_relative(source, rows, above)
    # The root spreads out the many small scores.
    return Shortlisted(candidates, np.sqrt(np.stack(evidence, axis=1, dtype=np.float32)))


def _agreement(sources: Sources) -> csr_array:
    weights = {name: _WEIGHTS[name.split()[-1]] for name in sources}
    total = np.float32(sum(weights.values()))
    # The share of a name that a text holds means the same for every text.
    scaled = {n: own if n.endswith("names") else relative(own) for n, own in sources.items()}
    parts = [with_values(own, own.data**2 * (weights[n] / total)) for n, own in scaled.items()]
    return sum(parts[1:], parts[0])


def _commonest(counts: NDArray, texts: int, length: int) -> csr_array:
    """So that a text with no known word has candidates too."""
    prior = csr_array((_PRIOR_WEIGHT * counts / counts.max(initial=1)).astype(np.float32)[None])
    return keep_largest(prior, length)[np.zeros(texts, np.intp)]


def _own_and_relative(source: csr_array, rows: NDArray, columns: NDArray) -> list[NDArray]:
    own = at(source, rows, columns)
    return [own, own / row_max(source).clip(min=1e-9)[rows]]
