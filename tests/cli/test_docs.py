"""The manual's links lead somewhere, and its table of parameters is the code's."""

import re
from pathlib import Path

import pytest

from benchmarks import parameters

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def anchors_of(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)$", prose_of(page), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors_of(target))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_relative_link_resolves(page):
    links = re.findall(r"\]\((?!\w+://)([^)\s]+)\)", prose_of(page))
    assert [link for link in links if not resolves(link, page)] == []


def test_the_table_of_parameters_is_what_the_spaces_give():
    page = (ROOT / "docs/families.md").read_text(encoding="utf-8")
    assert parameters.table() in page, "Paste in the output of `python -m benchmarks.parameters`."
