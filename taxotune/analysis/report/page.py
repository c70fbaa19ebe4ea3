"""The report's page, of a sweep or of a model alone."""

from dataclasses import dataclass, field
from typing import Any

from taxotune.analysis.report.first_screen import FirstScreen
from taxotune.analysis.report.sections import Section
from taxotune.inference.highlight_page import Highlights
from taxotune.inference.pages import render

_TITLES = {
    "summary": "Summary",
    "errors": "Error analysis",
    "models": "Models",
    "search": "The search",
    "words": "The words",
}


@dataclass(frozen=True, kw_only=True)
class Page:
    about: str
    first_screen: FirstScreen | None
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    errors: dict[str, dict[str, Any]] = field(default_factory=dict)
    all_errors: str = ""
    """Where to find the texts that the page leaves out."""
    views: dict[str, list[Section]] = field(default_factory=dict)
    highlights: Highlights | None = None

    def html(self) -> bytes:
        present = {"summary", *self.views, *["errors"] * bool(self.errors)}
        tabs = {name: title for name, title in _TITLES.items() if name in present}
        return render("report.html", "taxotune.analysis.report", tabs=tabs, **vars(self)).encode()
