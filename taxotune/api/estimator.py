"""A sweep as a scikit-learn estimator."""

import inspect
import tempfile
from contextlib import nullcontext
from dataclasses import fields, replace
from itertools import chain, count
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from taxotune.api.class_labels import ClassLabels
from taxotune.datasets.rows import Row
from taxotune.datasets.task import STOP
from taxotune.errors import InputError, unknown_name
from taxotune.storage.folder import Folder, Location
from taxotune.storage.keywords import given_only, options_with
from taxotune.storage.settings import SweepSettings

# `fit` is given the data and its labels, so the settings that would find them have no place.
_FROM_FIT = {"format", "data", "label", "levels", "one_hot", "validation", "test", "label_map"}
_SETTINGS = (
    "out",
    "preset",
    "callbacks",
    *(f.name for f in fields(SweepSettings) if f.name not in _FROM_FIT),
)
_LABEL_COLUMN = "taxotune label"


class TaxotuneClassifier(ClassifierMixin, BaseEstimator):
    """`fit` runs a sweep, and keeps its best model in memory.

    The keywords are those of `taxotune.sweep`, such as `budget="2m"`. With `out`, the sweep's
    folder is kept there, or in `OUT-2` and so on when that is taken.

    `X` holds texts, or is a DataFrame. `y` holds a label or a list of labels for each text, or is a
    matrix of 0 and 1. After `fit` there are `classes_`, `model_`, `leaderboard_` and `folder_`.
    Unless `y` is a matrix, `classes_` also has the labels that only `descriptions` names.
    """

    def __init__(self, **settings: Any) -> None:
        if unknown := settings.keys() - set(_SETTINGS):
            raise unknown_name("setting", min(unknown), _SETTINGS)
        for name in _SETTINGS:
            setattr(self, name, settings.get(name))

    # scikit-learn reads an estimator's parameters from here.
    __init__.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [inspect.Parameter("self", inspect.Parameter.POSITIONAL_OR_KEYWORD)]
        + [inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=None) for n in _SETTINGS]
    )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.string = True
        tags.input_tags.one_d_array = True
        tags.classifier_tags.multi_label = True
        tags.non_deterministic = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        """Otherwise the name of the setting `from_` would pass for a sign of fitting."""
        return hasattr(self, "model_")

    def fit(self, X: Any, y: Any) -> Self:
        # A fitted estimator predicts without Ray and Optuna.
        from taxotune.api.searching import sweep

        settings = self.get_params()
        frame = self._frame(X)
        # `y` says exactly which labels each row has, so nothing about it is left to judge.
        settings["repeated_texts"] = settings["repeated_texts"] or "separate"
        settings["keep_empty_lists"] = not settings["skip_empty_lists"]
        names = ("path_separator", "hierarchy", "keep_empty_lists")
        options = options_with({name: settings[name] for name in names})
        options = replace(options, repeated_texts="separate")
        labels, cells = ClassLabels.read(y, options)
        if len(cells) != len(frame):
            raise InputError(f"X has {len(frame):,} texts, and y has labels for {len(cells):,}.")
        out = settings.pop("out")
        place = tempfile.TemporaryDirectory() if out is None else nullcontext(_vacant(out))
        with place as folder:
            data = frame.assign(**{_LABEL_COLUMN: cells})
            result = sweep(data, folder, label=_LABEL_COLUMN, **settings)
            self.model_ = result.model
            self.leaderboard_ = result.leaderboard
        self.folder_ = None if out is None else result.folder
        taxonomy = self.model_.predictor.task.taxonomy
        self._labels = labels.with_labels_of(taxonomy, options.path_separator)
        self.classes_ = self._labels.classes
        return self

    def predict(self, X: Any) -> Any:
        """Labels, in the form in which `fit` was given them."""
        rows = self._rows(X)
        probabilities = self.model_.predictor.probabilities(rows)
        chosen = self._by_class(self.model_.predictor.decode(probabilities))
        if self._labels.collection or self._labels.matrix:
            # No text, no label.
            is_blank = [not (row.text.strip() or any(row.metadata)) for row in rows]
            chosen[is_blank] = False
        else:
            # Each row must have a class, also where the model's answer is none of them.
            unanswered = np.flatnonzero(~chosen.any(axis=1))
            likeliest = self._by_class(probabilities[unanswered]).argmax(axis=1)
            chosen[unanswered, likeliest] = True
        return self._labels.like_given(chosen)

    def predict_proba(self, X: Any) -> NDArray:
        """Texts x `classes_`."""
        rows = self._rows(X)
        return self._by_class(self.model_.predictor.probabilities(rows)).astype(float)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The share of texts whose labels are all right."""
        predicted = self.predict(X)
        if not isinstance(predicted, list):
            return accuracy_score(y, predicted, sample_weight=sample_weight)
        right = [set(ours) == set(theirs) for ours, theirs in zip(predicted, y, strict=True)]
        return float(np.average(right, weights=sample_weight))

    def _rows(self, X: Any) -> list[Row]:
        check_is_fitted(self)
        return self.model_.reader.rows(self._frame(X), {})

    def _by_class(self, by_node: Any) -> NDArray:
        """From texts x the columns of the model's tree, to texts x `classes_`."""
        tree = self.model_.predictor.task.tree
        # A class that is also a parent means the texts that stop there.
        nodes = [(*path, STOP) if (*path, STOP) in tree else path for path in self._labels.paths]
        own = by_node[:, [tree.column(node) if node in tree else 0 for node in nodes]]
        by_class = own.toarray() if issparse(own) else own
        by_class[:, [node not in tree for node in nodes]] = 0
        return by_class

    def _frame(self, X: Any) -> pd.DataFrame:
        text_columns = given_only(self.get_params()).get("text")
        if isinstance(X, pd.DataFrame) and (X.shape[1] > 1 or text_columns):
            return X
        texts = np.asarray(X if hasattr(X, "__len__") or issparse(X) else list(X), dtype=object)
        if texts.ndim not in (1, 2) or texts.shape[1:] not in ((), (1,)):
            raise InputError(
                "X must hold one text for each row. Give the texts themselves, with no vectorizer "
                "before this step, or a DataFrame with text=COLUMN."
            )
        return pd.DataFrame({"text": texts.ravel()})


def _vacant(out: Location) -> str:
    """Cross-validation fits many copies of one estimator."""
    names = chain([str(out)], (f"{str(out).rstrip('/')}-{number}" for number in count(2)))
    return next(name for name in names if Folder.at(name).is_vacant())
