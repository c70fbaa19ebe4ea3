"""Portfolios: the starting configs that `benchmarks.starts` chose on many sets of data."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from taxotune.search_spaces.space import Space

STARTS_FILE = Path(__file__).with_name("starts.json")


@cache
def _portfolios() -> dict[str, list[dict[str, Any]]]:
    return json.loads(STARTS_FILE.read_bytes())


def with_portfolio(family: str, space: Space) -> Space:
    """They go first. The space's own starts follow, as changes to the best of them."""
    changes = _portfolios().get(family)
    if not changes:
        return space
    first, *others = (space.default | change for change in changes)
    return replace(space, default=first, variations=[*others, *space.variations])
