"""Filling in the HTML templates, which all pages share. Every value is escaped."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

import jinja2
from markupsafe import Markup

from taxotune.inference.records import Explanation, Word, path_ends

if TYPE_CHECKING:
    import pandas as pd

COMPACT_JSON: dict[str, Any] = {"ensure_ascii": False, "separators": (",", ":")}
_FORMATS = {
    "gain": "+.3f",
    "trial_seconds": ".1f",
    "seconds": ".1f",
    "megabytes": ".1f",
    "texts_per_second": ",.0f",
}
_LONGEST_CELL = 240
_FIGURE = re.compile(r"–|[+-]?[\d,.]+(e[+-]\d+|%)?( [(±].*)?")


def cell_text(value: Any, column: str = "") -> str:
    import pandas as pd

    if isinstance(value, str):
        return value
    if pd.isna(value):
        return "–"
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    return format(value, _FORMATS.get(column, ".3f" if isinstance(value, float) else ","))


class TableView(NamedTuple):
    headers: list[str]
    is_figure: list[bool]
    """By column: whether it is aligned and sorted as numbers."""
    rows: list[list[str]]


def table_view(frame: "pd.DataFrame") -> TableView:
    columns = [[_short(cell_text(x, name)) for x in values] for name, values in frame.items()]
    return TableView(
        headers=[name.replace("_", " ") for name in frame.columns],
        is_figure=[all(map(_FIGURE.fullmatch, cells)) for cells in columns],
        rows=list(map(list, zip(*columns, strict=True))),
    )


def _short(text: str) -> str:
    return text if len(text) <= _LONGEST_CELL else f"{text[:_LONGEST_CELL]}…"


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
    return _environment(package).get_template(template).render(values)


@cache
def _environment(package: str) -> jinja2.Environment:
    loader = jinja2.ChoiceLoader(list(map(jinja2.PackageLoader, [package, "taxotune.inference"])))
    environment = jinja2.Environment(
        loader=loader,
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = COMPACT_JSON
    environment.filters |= {"cell": cell_text, "pieces": pieces, "ends": path_ends}
    environment.globals |= {
        "table_view": table_view,
        "inline": lambda name: Markup(loader.get_source(environment, name)[0]),
    }
    return environment
