"""A sweep from its settings to its report: checked first, then searched, then concluded."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from importlib.util import find_spec
from typing import Any

from taxotune.analysis.report.writing import write_report
from taxotune.analysis.results import Results
from taxotune.analysis.shipping import ship_best
from taxotune.analysis.standings import Status, status_of
from taxotune.errors import InputError, SweepError
from taxotune.store.folder import Folder
from taxotune.store.records import BASELINE, Progress
from taxotune.store.sweep_folder import SweepFolder, check_vacant
from taxotune.trainables.families import family_named
from taxotune.tuning.preparation import (
    choose_encoders,
    profile_of,
    read_dataset,
    spaces_of,
    with_checked_vectors,
)
from taxotune.tuning.running.hardware import Hardware, expects_gpu, machine_slowness
from taxotune.tuning.running.ray_start import NoCluster, running_ray
from taxotune.tuning.settings import DEFAULT_BUDGET, SweepSettings
from taxotune.tuning.settings_files import validated

Watcher = Callable[[Status], None]


def start_sweep(
    settings: SweepSettings, sources: Sequence[Any], out: Folder, watch: Watcher, started: float
) -> Results:
    """`sources` holds the data, validation and test sources; `started` is a `time.monotonic()`."""
    check_vacant(out, "sweep")
    if "mlflow" in settings.loggers and not find_spec("mlflow"):
        raise InputError("loggers: mlflow is not installed. Run `pip install mlflow`.")
    settings = with_checked_vectors(settings)
    data, notes = read_dataset(settings, *sources, test_share=settings.test_share)
    gpu = expects_gpu(settings)
    encoders, skipped = choose_encoders(settings, data, gpu=gpu)
    profile = profile_of(data, encoders, gpu=gpu, threads=1, word_vectors=settings.word_vectors)
    searched = spaces_of(settings, profile)
    notes += skipped + [
        f"space.{name} is not used, since {name} is not searched."
        for name in settings.space
        if name not in searched
    ]
    kinds = [family_named(settings.system(name).family).pretrained for name in searched]
    if settings.word_vectors and "word vectors" not in kinds:
        notes.append("--word-vectors is not used. Name a family that reads them, such as cnn.")
    # With no limit given, systems run once each, as they were published.
    trials = settings.trials or (
        len(searched) if settings.systems and not settings.budget else None
    )
    budget = settings.budget or (None if trials else DEFAULT_BUDGET)
    progress = Progress(budget=budget, trials=trials, notes=notes, notes_on_data=len(notes))
    watch(status_of([], progress, settings.metric))
    sweep = SweepFolder(out)
    with ExitStack() as stack:
        try:
            stack.enter_context(sweep.leased())
        except OSError as error:
            raise InputError(f"--out: {error}") from None
        sweep.create(asdict(settings), [asdict(encoder) for encoder in encoders], data, progress)
        try:
            return _run(sweep, settings, progress, watch, started)
        except NoCluster:
            # Nothing has run, and the corrected command should find the folder as empty as before.
            sweep.discard()
            raise


def resume_sweep(
    sweep: SweepFolder, more: SweepSettings, watch: Watcher, started: float
) -> Results:
    """`more` holds what to add, and where to run."""
    before, done = sweep.progress(), sum(trial.counts for trial in sweep.trials())
    budget, trials = before.budget, before.trials
    if more.budget or more.trials:
        # A limit that has been reached would end the sweep at once, whatever is added to the other.
        finished = before.state == "finished"
        budget = None if finished or (budget or 0) <= before.elapsed else budget
        trials = None if finished or (trials or 0) <= done else trials
        budget = more.budget + (budget or before.elapsed) if more.budget else budget
        trials = more.trials + (trials or done) if more.trials else trials
    elif before.state == "finished" and not _all_failed(sweep):
        # The last run may have been cut short while it wrote the report.
        write_report(results := Results(sweep))
        return results
    notes = before.notes[: before.notes_on_data]
    progress = Progress(
        elapsed=before.elapsed, budget=budget, trials=trials, notes=notes, notes_on_data=len(notes)
    )
    settings = with_checked_vectors(
        validated(SweepSettings, sweep.settings | {"address": more.address}, sweep.folder)
    )
    with sweep.leased():
        return _run(sweep, settings, progress, watch, started - before.elapsed)


def _run(
    sweep: SweepFolder, settings: SweepSettings, progress: Progress, watch: Watcher, started: float
) -> Results:
    def clock() -> float:
        return time.monotonic() - started

    slowness = machine_slowness()
    with running_ray(settings.address, settings.cpus):
        from taxotune.tuning.running.driver import Search

        hardware = Hardware.of_running_ray(settings, slowness)
        finished = Search(sweep, hardware, progress, clock, watch).run()
    all_failed = _all_failed(sweep)
    if sweep.shipment() and not all_failed:
        ship_best(sweep)
    progress = replace(progress, state="finished" if finished else "interrupted", elapsed=clock())
    sweep.put_progress(progress)
    results = Results(sweep)
    write_report(results)
    if not finished:
        raise Interrupted(results)
    if all_failed or results.shipped is None:
        cause = next((t.error for t in reversed(sweep.trials()) if t.error), "no cause is known")
        raise SweepError(
            f"Every trial failed. The last error: {cause}\nSee {sweep.folder}/trials.csv."
        )
    return results


def _all_failed(sweep: SweepFolder) -> bool:
    trials = [trial for trial in sweep.trials() if trial.family != BASELINE]
    return any(t.status == "failed" for t in trials) and not any(t.counts for t in trials)


class Interrupted(KeyboardInterrupt):
    """The sweep stopped in good order, and `results` holds what it had found."""

    def __init__(self, results: Results) -> None:
        super().__init__()
        self.results = results
