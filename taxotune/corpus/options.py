"""How to find texts and labels in a file. A model remembers these."""

from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """Each field is the flag of the same name; `None` and `()` leave it to the format."""

    text: tuple[str, ...] = ()
    label: str | None = None
    levels: tuple[str, ...] = ()
    one_hot: str | None = None
    label_separator: str = "|"
    path_separator: str = ">"
    hierarchy: str | None = None
    metadata: tuple[str, ...] = ()
    rationale: str | None = None
    no_header: bool = False
    encoding: str | None = None
    delimiter: str | None = None
    quote: str | None = None
    sheet: str | None = None
