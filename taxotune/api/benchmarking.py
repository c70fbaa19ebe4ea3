"""Comparing families over several data sets and seeds."""

from collections.abc import Mapping
from typing import Any

from taxotune.analysis.benchmark import BenchmarkResults
from taxotune.storage.folder import Location
from taxotune.tuning.benchmark import Watcher, run_benchmark
from taxotune.tuning.suite import Suite


def benchmark(
    suite: Location | Mapping[str, Any], out: Location, *, on_progress: Watcher | None = None
) -> BenchmarkResults:
    """Run a sweep for each data set and seed of `suite`, a YAML file or a dict, and sum them up.

    `datasets` maps a name to that set's options, and `seeds` is a count or a list. Every other key
    is a sweep setting for all sets. Run it again with the same `out` to go on where it stopped.
    """
    return run_benchmark(Suite.read(suite), out, on_progress or (lambda *_: None))
