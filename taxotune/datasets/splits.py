"""Which rows judge a trial, and which it may train on."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from itertools import compress

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array, hstack

from taxotune.datasets.duplicates import repeats_any
from taxotune.datasets.groups import row_groups, shares_a_group
from taxotune.datasets.matrices import marked
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import LabelMatrix, Taxonomy

NEVER_HELD_OUT = -1
_DEFAULT_FOLDS = 5
# With 1,000 rows a score has a standard error near 1.5 points, and a paired difference less.
_ENOUGH_VALIDATION_ROWS = 1000
_LARGEST_FOLD = 5000
# So many even out when they are simply dealt in turn.
_MOST_GROUPS_TO_BALANCE = 100_000


@dataclass(frozen=True)
class Split:
    fold_of_row: NDArray[np.intp]
    """The fold in which each row is held out, or `NEVER_HELD_OUT`."""

    @property
    def folds(self) -> int:
        return int(self.fold_of_row.max()) + 1

    def training_rows(self, fold: int | None) -> NDArray[np.intp]:
        """The rows outside `fold`; for `None`, all of them."""
        if fold is None:
            return np.arange(len(self.fold_of_row))
        return np.flatnonzero(self.fold_of_row != fold)

    def held_out_rows(self, fold: int) -> NDArray[np.intp]:
        return np.flatnonzero(self.fold_of_row == fold)

    def validation_rows(self, folds: int | None = None) -> NDArray[np.intp]:
        """The rows of the first `folds` folds, in the order in which their scores are kept."""
        return np.concatenate([self.held_out_rows(fold) for fold in range(folds or self.folds)])

    def validation_folds(self, folds: int | None = None) -> NDArray[np.intp]:
        return self.fold_of_row[self.validation_rows(folds)]

    def first(self, folds: int) -> "Split":
        return Split(np.where(self.fold_of_row < folds, self.fold_of_row, NEVER_HELD_OUT))


def split_rows(rows: Sequence[Row], *, folds: int | None, seed: int) -> Split:
    """Cross-validate in `folds` folds; by default, score just enough folds for a steady figure."""
    if folds is not None:
        return Split(_stratify(rows, folds, seed))
    parts = max(_DEFAULT_FOLDS, len(rows) // _LARGEST_FOLD)
    needed = math.ceil(_ENOUGH_VALIDATION_ROWS * parts / len(rows))
    return Split(_stratify(rows, parts, seed)).first(needed)


def set_aside(rows: Sequence[Row], share: float, seed: int) -> tuple[list[Row], list[Row]]:
    """The other rows, and about `share` of them, dealt as folds are."""
    part = Fraction(share).limit_denominator(20)
    folds = _stratify(rows, part.denominator, seed)
    aside = (folds != NEVER_HELD_OUT) & (folds < part.numerator)
    return list(compress(rows, ~aside)), list(compress(rows, aside))


def given_split(training: Sequence[Row], validation: Sequence[Row]) -> Split:
    """Split `training + validation`. A validation row of a training text or group only trains."""
    is_seen = repeats_any(validation, training) | shares_a_group(validation, training)
    held_out = np.where(is_seen, NEVER_HELD_OUT, 0)
    return Split(np.concatenate([np.full(len(training), NEVER_HELD_OUT), held_out], dtype=np.intp))


def _stratify(rows: Sequence[Row], parts: int, seed: int) -> NDArray[np.intp]:
    """Deal out near-duplicates together, rarest label first, to the fold that lacks it most."""
    group_of_row = row_groups(rows)
    group_sizes = np.bincount(group_of_row)
    labels, ends_repeat = _labels_of_groups(rows, group_of_row)
    if not ends_repeat:
        # Every held-out text would have only labels that training never saw.
        return np.full(len(rows), NEVER_HELD_OUT, dtype=np.intp)
    counts = labels.sum(axis=0)
    rarest_first = np.argsort(counts, kind="stable")
    places = np.argsort(rarest_first)[labels.indices]
    rarest = rarest_first[np.minimum.reduceat(places, labels.indptr[:-1])]
    shuffled = np.random.default_rng(seed).permutation(len(group_sizes))
    # A label's only text is dealt too: fresh rows also have labels that training never saw.
    order = np.lexsort((shuffled, rarest, counts[rarest]))
    if len(order) > _MOST_GROUPS_TO_BALANCE:
        return (np.argsort(order) % parts)[group_of_row]

    folds = np.empty_like(order)
    sizes = np.zeros(parts, dtype=int)
    dealt = np.zeros((parts, len(counts)), dtype=int)
    for group in order:
        fold = np.lexsort((sizes, dealt[:, rarest[group]]))[0]
        folds[group] = fold
        dealt[fold, labels.indices[labels.indptr[group] : labels.indptr[group + 1]]] += 1
        sizes[fold] += group_sizes[group]
    return folds[group_of_row]


def _labels_of_groups(rows: Sequence[Row], groups: NDArray[np.intp]) -> tuple[LabelMatrix, bool]:
    """Groups x labels, with a last column for no label; and whether two groups share a path."""
    paths = [path for row in rows for path in row.labels]
    tree = Taxonomy.from_paths(paths)
    owners = groups.repeat([len(row.labels) for row in rows])
    ends = np.array(list(map(cache(tree.column), paths)), np.intp)
    labels = tree.closed(owners, ends, groups.max(initial=-1) + 1, sparse=True)
    empty = labels.sum(axis=1) == 0
    most_texts = marked(owners, ends, labels.shape, sparse=True).sum(axis=0).max(initial=0)
    return hstack([labels, csr_array(empty[:, None])], "csr"), max(most_texts, empty.sum()) > 1
