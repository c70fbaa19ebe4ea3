"""Keyword arguments, laid over the settings that a file or a model holds."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any

from taxotune.datasets.options import DataOptions, as_stored
from taxotune.errors import unknown_name

_ALTERNATIVES = (
    {"label", "levels", "one_hot"},
    {"skip_empty_lists", "keep_empty_lists"},
    {"validation", "folds"},
    {"test", "test_share"},
)


def given_only(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Without those that are `None` or empty. Sequences become tuples, and paths strings."""
    plain = {name: _plain(value) for name, value in keywords.items()}
    return {name: value for name, value in plain.items() if not _is_unset(value)}


def _plain(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if hasattr(value, "ndim") and value.ndim <= 1:
        # The columns of pandas, and the arrays and numbers of NumPy.
        value = value.tolist()
    if isinstance(value, Sequence) and not isinstance(value, str | bytes):
        return tuple(map(_plain, value))
    return value


def _is_unset(value: Any) -> bool:
    return value is None or (isinstance(value, tuple) and not value)


def overruled(earlier: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """A given setting takes the place of its earlier value, and of any other way to say it."""
    replaced = {name for names in _ALTERNATIVES if names & given.keys() for name in names}
    settings = {name: v for name, v in earlier.items() if name not in replaced} | dict(given)
    if "space" in earlier and "space" in given:
        settings["space"] = _merged(earlier["space"], given["space"], depth=2)
    return settings


def _merged(earlier: Any, given: Any, depth: int) -> Any:
    if not (depth and isinstance(earlier, dict) and isinstance(given, dict)):
        return given
    return earlier | {key: _merged(earlier.get(key), own, depth - 1) for key, own in given.items()}


def options_with(keywords: Mapping[str, Any], remembered: DataOptions | None = None) -> DataOptions:
    given = given_only(keywords)
    known = [field.name for field in fields(DataOptions)]
    for name, value in list(given.items()):
        if name not in known:
            raise unknown_name("data option", name, known)
        given[name] = as_stored(name, value)
    return DataOptions.from_json(overruled(asdict(remembered or DataOptions()), given))
