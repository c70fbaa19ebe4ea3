"""Filling in the HTML templates. Every value is escaped."""

from collections.abc import Iterator
from typing import Any

import jinja2

from taxotune.inference.records import Explanation, Word, path_ends

_FORMATS = {"gain": "+.3f", "trial_seconds": ".1f", "megabytes": ".1f", "texts_per_second": ",.0f"}


def cell_text(value: Any, column: str = "") -> str:
    import pandas as pd

    if isinstance(value, str):
        return value
    if pd.isna(value):
        return "–"
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    return format(value, _FORMATS.get(column, ".3f" if isinstance(value, float) else ","))


def pieces(record: Explanation) -> Iterator[tuple[str, str, float | None]]:
    """The text as (characters, style, weight), with the space inside a marked term marked too."""
    text = record["text"]
    position = 0
    before = ""
    for word in record["words"]:
        style = _style(word)
        yield text[position : word["start"]], style if style == before else "", None
        yield text[word["start"] : word["end"]], style, word["weight"]
        position = word["end"]
        before = style
    yield text[position:], "", None


def _style(word: Word) -> str:
    if not word["read"]:
        return "unread"
    if len(word["by"]) > 1:
        return "both"
    return "".join(word["by"])


def render(template: str, package: str = "taxotune.inference", **values: Any) -> str:
    """`template` is in `package`, and may build on the templates here."""
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(
            list(map(jinja2.PackageLoader, [package, "taxotune.inference"]))
        ),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": cell_text, "pieces": pieces, "ends": path_ends}
    return environment.get_template(template).render(values)
