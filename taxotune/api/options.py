"""Data options as keyword arguments."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, fields
from typing import Any, TypedDict

from taxotune.corpus.options import DataOptions
from taxotune.errors import unknown_name
from taxotune.store.model_folder import options_from_json

_ALTERNATIVES = ({"label", "levels", "one_hot"}, {"validation", "folds"}, {"test", "test_share"})


class DataKeywords(TypedDict, total=False):
    """The flags of the same names; docs/data.md explains them."""

    text: str | Sequence[str]
    label: str
    levels: str | Sequence[str]
    one_hot: str
    label_separator: str
    path_separator: str
    hierarchy: str | os.PathLike[str]
    metadata: str | Sequence[str]
    rationale: str
    no_header: bool
    encoding: str
    delimiter: str
    quote: str
    sheet: str


def given_only(keywords: Mapping[str, Any]) -> dict[str, Any]:
    def plain(value: Any) -> Any:
        if isinstance(value, list | tuple):
            return tuple(map(plain, value))
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    return {name: plain(value) for name, value in keywords.items() if value not in (None, [], ())}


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
    given, known = given_only(keywords), [field.name for field in fields(DataOptions)]
    for name, value in given.items():
        if name not in known:
            raise unknown_name("data option", name, known)
        if name in ("text", "metadata", "levels") and isinstance(value, str):
            given[name] = (
                [part.strip() for part in value.split(",")] if name == "levels" else [value]
            )
    return options_from_json(overruled(asdict(remembered or DataOptions()), given))
