"""What `benchmarks.starts` learnt about the families from many sets of data."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from taxotune.search_spaces.space import Space

STARTS_FILE = Path(__file__).with_name("starts.json")


@cache
def _learnt() -> dict[str, dict[str, Any]]:
    return json.loads(STARTS_FILE.read_bytes())


def with_portfolio(family: str, space: Space) -> Space:
    """They go first. The space's own starts follow, as changes to the best of them."""
    if not (changes := _learnt()["starts"].get(family)):
        return space
    first, *others = (space.default | change for change in changes)
    return replace(space, default=first, variations=[*others, *space.variations])


def edge_over_scout(family: str) -> float:
    """What the family's first trial usually scores above its scout's best."""
    return _learnt()["edges"].get(family, 0.0)
