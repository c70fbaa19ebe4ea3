"""A benchmark: a sweep for each data set and seed, on one Ray. A rerun takes up what is left."""

import time
from collections.abc import Callable
from contextlib import ExitStack

from taxotune.analysis.benchmark import BenchmarkResults
from taxotune.analysis.report.benchmark_summary import write_summary
from taxotune.analysis.status import Status
from taxotune.errors import InputError, SweepError
from taxotune.storage.claims import announce, claimed_folder, holds, keep_contents
from taxotune.storage.folder import Folder, Location
from taxotune.storage.sweep_folder import SWEEP, SweepFolder
from taxotune.tuning import sweep as sweeps
from taxotune.tuning.preparing import prepared
from taxotune.tuning.suite import SUITE, Suite

Watcher = Callable[[str, int, Status], None]
"""It is told the data set, the seed, and the status of their sweep."""


def run_benchmark(suite: Suite, out: Location, watch: Watcher) -> BenchmarkResults:
    texts = [source for sources in suite.sources.values() for source in sources]
    with claimed_folder(out, "benchmark", texts, reopens=SUITE) as folder:
        places = {
            (name, seed): Folder.at(out) / "sweeps" / name / f"seed-{seed}"
            # Every set gets its first seed before any gets its second.
            for seed in suite.seeds
            for name in suite.settings
        }
        to_run = [key for key, place in places.items() if not _is_finished(place)]
        _check_the_new_sets(suite, places)
        if not folder.has(SUITE):
            announce(folder, [SUITE, "sweeps"])
        suite.store(folder)
        failures = []
        try:
            with ExitStack() as stack:
                if to_run:
                    # Each sweep finds this Ray running, and leaves it so.
                    first = suite.of(*to_run[0])
                    stack.enter_context(sweeps.executor_for(first, sweeps.Hooks(), lambda _: None))
                for name, seed in to_run:
                    try:
                        _run_one(suite, name, seed, places[name, seed], folder, watch)
                    except SweepError as error:
                        failures.append(f"{name}, seed {seed}: {error}")
        except KeyboardInterrupt:
            if any(map(_is_finished, places.values())):
                _summarised(folder, places, out)
            raise
        results = _summarised(folder, places, out)
    if failures:
        raise SweepError("\n".join([*failures, f"The other results are in {results.folder}."]))
    return results


def _is_finished(place: Folder) -> bool:
    """One whose trials all failed runs again."""
    if not holds(place, SWEEP):
        return False
    sweep = SweepFolder.open(str(place))
    return sweep.progress().state == "finished" and not sweeps.all_failed(sweep.trials())


def _check_the_new_sets(suite: Suite, places: dict[tuple[str, int], Folder]) -> None:
    """A fault in the last file must not wait for the sweeps of all the others."""
    begun = {name for (name, _), place in places.items() if holds(place, SWEEP)}
    for name in suite.settings:
        if name not in begun:
            try:
                prepared(suite.of(name, suite.seeds[0]), suite.sources[name])
            except InputError as error:
                raise InputError(f"datasets.{name}: {error}") from None


def _run_one(
    suite: Suite, name: str, seed: int, place: Folder, folder: Folder, watch: Watcher
) -> None:
    def on_progress(status: Status) -> None:
        if status.elapsed:
            # From here on there is work that a rerun should find.
            keep_contents(folder)
        watch(name, seed, status)

    settings = suite.of(name, seed)
    hooks = sweeps.Hooks(on_progress)
    if holds(place, SWEEP):
        sweeps.resume_sweep(
            SweepFolder.open(str(place)), settings.hardware, hooks, time.monotonic()
        )
    else:
        sweeps.start_sweep(settings, suite.sources[name], str(place), hooks, time.monotonic())


def _summarised(
    folder: Folder, places: dict[tuple[str, int], Folder], out: Location
) -> BenchmarkResults:
    finished = {key: SweepFolder.open(str(one)) for key, one in places.items() if _is_finished(one)}
    results = BenchmarkResults(str(Folder.at(out)), finished)
    if finished:
        write_summary(folder, results)
    return results
