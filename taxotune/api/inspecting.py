"""Looking at a source before anything is trained on it."""

from typing import Any

from taxotune.datasets.inspection import inspect_source
from taxotune.datasets.reading import Source
from taxotune.storage.keywords import options_with


def inspect(data: Source, *, test: Source | None = None, **options: Any) -> dict[str, Any]:
    """How a source is read, and what in it would spoil a result."""
    return inspect_source(data, options_with(options), test)
