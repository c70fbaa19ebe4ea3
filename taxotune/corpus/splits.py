"""Which rows judge a trial, and which it may train on."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from taxotune.corpus.rows import Row
from taxotune.corpus.spelling import match_key
from taxotune.corpus.taxonomy import Taxonomy

NEVER_HELD_OUT = -1
_DEFAULT_FOLDS = 5
# With 1,000 rows a score has a standard error near 1.5 points, and a paired difference less.
_ENOUGH_VALIDATION_ROWS = 1000
_LARGEST_FOLD = 5000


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
    """Split `training + validation`. A text that is in both files only trains."""
    trained_on = {match_key(row.text) for row in training}
    held_out = [NEVER_HELD_OUT if match_key(row.text) in trained_on else 0 for row in validation]
    return Split(np.array([NEVER_HELD_OUT] * len(training) + held_out, dtype=np.intp))


def duplicate_groups(rows: Sequence[Row]) -> NDArray[np.intp]:
    """For each row a number, counted from 0, that it shares with the rows of the same text."""
    numbers: dict[str, int] = {}
    return np.array(
        [numbers.setdefault(match_key(row.text), len(numbers)) for row in rows], np.intp
    )


def _stratify(rows: Sequence[Row], parts: int, seed: int) -> NDArray[np.intp]:
    """Deal out groups of equal texts, rarest label first, each to the fold that lacks it most."""
    by_text = defaultdict(list)
    for index, row in enumerate(rows):
        by_text[match_key(row.text)].append(index)
    groups = list(by_text.values())
    label_sets = [[path for index in group for path in rows[index].labels] for group in groups]
    # An empty label set is a class too.
    ends = Counter(path for paths in label_sets for path in set(paths) or [()])
    if max(ends.values(), default=0) < 2:
        # Every held-out text would have only labels that training never saw.
        return np.full(len(rows), NEVER_HELD_OUT, dtype=np.intp)
    labels = Taxonomy.from_paths(path for paths in label_sets for path in paths).encode(label_sets)
    labels = np.column_stack([labels, ~labels.any(axis=1)])
    counts = labels.sum(axis=0)
    rarest_first = np.argsort(counts, kind="stable")
    rarest = rarest_first[labels[:, rarest_first].argmax(axis=1)]

    fold_of_row = np.empty(len(rows), dtype=np.intp)
    dealt = np.zeros((parts, labels.shape[1]), dtype=int)
    sizes = np.zeros(parts, dtype=int)
    shuffled = np.random.default_rng(seed).permutation(len(groups))
    # A label's only text is dealt too: fresh rows also have labels that training never saw.
    for group in np.lexsort((shuffled, rarest, counts[rarest])):
        fold = np.lexsort((sizes, dealt[:, rarest[group]]))[0]
        fold_of_row[groups[group]] = fold
        dealt[fold] += labels[group]
        sizes[fold] += len(groups[group])
    return fold_of_row
