"""scikit-learn's `y` as label cells, and predictions back in the form of that `y`."""

import json
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse

from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import read_corpus
from taxotune.datasets.taxonomy import LabelPath, Taxonomy, caseless
from taxotune.errors import InputError

_COLLECTIONS = (list, tuple, set, frozenset)


@dataclass(frozen=True)
class ClassLabels:
    classes: NDArray
    paths: list[LabelPath]
    """The label that each class is to the sweep."""
    collection: type | None = None
    """Where each text had a list of labels, or the like."""
    matrix: tuple[type, Any] | None = None
    """Where `y` was a matrix of 0 and 1: its type, and that of its values."""

    @classmethod
    def read(cls, y: Any, options: DataOptions) -> "tuple[ClassLabels, list[str]]":
        """Also the label cell of each text."""
        if y is None:
            raise InputError("fit needs y, with the labels of each text.")
        collection = matrix = None
        marks = _as_marks(y)
        if marks is not None:
            given = y.columns if isinstance(y, pd.DataFrame) else range(marks.shape[1])
            classes = np.array(list(given))
            matrix = (type(y), marks.dtype)
            places: Any = map(np.flatnonzero, marks)
        elif _holds_collections(y):
            _check_rows(y, are_collections=True)
            collection = next((k for k in _COLLECTIONS if isinstance(next(iter(y)), k)), list)
            classes = np.unique(np.array([label for own in y for label in own]))
            places = (np.searchsorted(classes, list(own)) for own in y)
        else:
            is_list = isinstance(y, list | tuple)
            _check_rows(y if is_list else np.ravel(y), are_collections=False)
            classes = np.unique(np.ravel(y))
            places = np.searchsorted(classes, np.ravel(y))[:, None]
        names, paths = _named(classes, options)
        cells = [json.dumps([names[place] for place in own]) for own in places]
        return cls(classes, paths, collection, matrix), cells

    def with_labels_of(self, taxonomy: Taxonomy, path_separator: str) -> "ClassLabels":
        """Also the labels that a model knows and `y` lacks, such as those that are only described.

        A matrix keeps its columns, and a `y` of numbers gains only the labels that are numbers.
        """
        if self.matrix:
            return self
        known = set(map(caseless, self.paths))
        path_of = dict(zip(self.classes.tolist(), self.paths, strict=True))
        for column, path in enumerate(taxonomy.nodes):
            if column in taxonomy.children or caseless(path) in known:
                continue
            name = f" {path_separator} ".join(path)
            with suppress(ValueError):
                path_of.setdefault(_as_class(name, like=self.classes), path)
        if len(path_of) == len(self.classes):
            return self
        classes = sorted(path_of)
        return replace(
            self,
            classes=np.array(
                classes, dtype=str if self.classes.dtype.kind == "U" else self.classes.dtype
            ),
            paths=[path_of[one] for one in classes],
        )

    def like_given(self, chosen: NDArray) -> Any:
        """`chosen` is texts x classes."""
        if self.collection:
            return [self.collection(compress(self.classes.tolist(), row)) for row in chosen]
        if self.matrix is None:
            return self.classes[chosen.argmax(axis=1)]
        kind, values = self.matrix
        marks = chosen.astype(values)
        if kind is pd.DataFrame:
            return pd.DataFrame(marks, columns=self.classes)
        return kind(marks) if hasattr(kind, "toarray") else marks


def _as_class(name: str, like: NDArray) -> Any:
    """Raises `ValueError` where no class of that type is written so."""
    kind = type(like.tolist()[0])
    if kind not in (str, int, float):
        raise ValueError(name)
    return kind(name)


def _as_marks(y: Any) -> NDArray | None:
    if issparse(y):
        return y.toarray()
    # As for scikit-learn, lists of equal length that hold only 0 and 1 are a matrix.
    cells = np.asarray(y, dtype=object)
    is_matrix = cells.ndim == 2 and cells.shape[1] > 1 and set(cells.flat) <= {0, 1}
    return np.asarray(y) if is_matrix else None


def _holds_collections(y: Any) -> bool:
    # An array or a DataFrame of one column is a column of single labels.
    is_column = getattr(y, "shape", ())[1:] == (1,)
    return not is_column and isinstance(next(iter(y), None), (*_COLLECTIONS, np.ndarray))


def _check_rows(y: Any, *, are_collections: bool) -> None:
    """Before NumPy sees them, which would make a class "nan", or labels of a string's letters."""
    for index, own in enumerate(y):
        place = f"row {index + 1} (index {index})"
        is_collection = isinstance(own, (*_COLLECTIONS, np.ndarray))
        if any(np.any(pd.isna(label)) for label in (own if is_collection else [own])):
            raise InputError(f"y has missing labels, first in {place}. Leave those rows out.")
        if is_collection != are_collections:
            raise InputError(
                f"y mixes single labels and lists of them, first in {place}. "
                "Give every row a list, or none."
            )


def _named(classes: NDArray, options: DataOptions) -> tuple[list[str], list[LabelPath]]:
    """Names help the model and show the taxonomy, so they stay unless two would be read as one."""
    names = list(map(str, classes))
    cells = pd.DataFrame({"text": "a", "label": [json.dumps([name]) for name in names]})
    paths = [path for row in read_corpus(cells, options).rows for path in row.labels]
    if len(set(map(caseless, paths))) == len(names):
        return names, paths
    names = [f"class {place}" for place in range(len(names))]
    return names, [(name,) for name in names]
