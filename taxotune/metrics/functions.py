"""Metrics that are plain functions of label matrices: the user's own, and three of ours."""

import inspect
import math
import os
import sys
import uuid
from collections.abc import Callable
from functools import cache
from pkgutil import resolve_name
from typing import Any
from unittest.mock import patch

import numpy as np
from numpy.typing import NDArray

from taxotune.errors import InputError

MetricFunction = Callable[..., float]
_KEYWORDS = ("gold", "predicted", "scores", "labels")

given_functions: dict[str, MetricFunction] = {}
"""By name, those that this process was handed, and need not or cannot import."""


def name_of_function(function: MetricFunction) -> str:
    """MODULE:FUNCTION, under which it is then found. One that has no such name gets a suffix."""
    module = getattr(function, "__module__", None) or type(function).__module__
    own = getattr(function, "__name__", type(function).__name__).strip("<>")
    name = f"{module}:{own}"
    if getattr(sys.modules.get(module), own, None) is not function:
        name += f"-{uuid.uuid4().hex[:6]}"
    given_functions[name] = function
    return name


def function_named(name: str) -> MetricFunction:
    if name not in given_functions:
        try:
            # A console script does not look in the working directory, where users keep theirs.
            with patch.object(sys, "path", [*sys.path, os.getcwd()]):
                given_functions[name] = resolve_name(name)
        except Exception as error:
            raise InputError(
                f"The metric {name} cannot be imported ({type(error).__name__}: {error}). Run this "
                "in the folder of its module, or in the program that defines it."
            ) from error
    return given_functions[name]


def call(name: str, **arguments: Any) -> float:
    """With the keywords that the function takes."""
    function = function_named(name)
    value = float(function(**{keyword: arguments[keyword] for keyword in _taken_by(function)}))
    if not math.isfinite(value):
        raise FloatingPointError(f"the metric {name} returned {value}")
    return value


@cache
def _taken_by(function: MetricFunction) -> tuple[str, ...]:
    parameters = inspect.signature(function).parameters
    if any(one.kind is one.VAR_KEYWORD for one in parameters.values()):
        return _KEYWORDS
    return tuple(keyword for keyword in _KEYWORDS if keyword in parameters)


def macro_recall(gold: NDArray, predicted: NDArray) -> float:
    """As in every macro average here, a label that is only predicted counts too."""
    occur = gold.any(axis=0).sum()
    in_play = (gold | predicted).any(axis=0).sum()
    return float(_recall_of_those_that_occur(gold, predicted) * occur / max(1, in_play))


def _recall_of_those_that_occur(gold: NDArray, predicted: NDArray) -> float:
    support = gold.sum(axis=0)
    hits = (gold & predicted).sum(axis=0)
    return float(np.mean(hits[support > 0] / support[support > 0])) if support.any() else 0.0


def balanced_accuracy(gold: NDArray, predicted: NDArray) -> float:
    """With several labels a text, the mean recall of each label's presence and absence."""
    if _has_one_class_a_row(gold):
        return _recall_of_those_that_occur(*_with_a_class_for_none(gold, predicted))
    occurs = gold.any(axis=0)
    absent = _recall_of_those_that_occur(~gold[:, occurs], ~predicted[:, occurs])
    return (_recall_of_those_that_occur(gold, predicted) + absent) / 2


def mcc(gold: NDArray, predicted: NDArray) -> float:
    """Matthews's correlation. With several labels a text, it is over all texts times labels."""
    if _has_one_class_a_row(gold):
        gold, predicted = _with_a_class_for_none(gold, predicted)
    else:
        gold, predicted = _with_a_class_for_none(gold.reshape(-1, 1), predicted.reshape(-1, 1))
    rows = len(gold)
    support = gold.sum(axis=0, dtype=float)
    given = predicted.sum(axis=0, dtype=float)
    covariance = rows * float((gold & predicted).sum()) - support @ given
    variances = (rows * support.sum() - support @ support) * (rows * given.sum() - given @ given)
    return float(covariance / math.sqrt(variances)) if variances > 0 else 0.0


def _has_one_class_a_row(gold: NDArray) -> bool:
    return bool(gold.sum(axis=1).max() <= 1)


def _with_a_class_for_none(*matrices: NDArray) -> list[NDArray]:
    return [np.column_stack([matrix, ~matrix.any(axis=1)]) for matrix in matrices]


BUILT_IN_FUNCTIONS = {
    "mcc": mcc,
    "balanced_accuracy": balanced_accuracy,
    "macro_recall": macro_recall,
}
