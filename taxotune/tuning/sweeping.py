"""A sweep from its settings to its report: checked first, then searched, then concluded."""

import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from importlib.util import find_spec
from typing import Any

from taxotune.analysis.report import write_report
from taxotune.analysis.results import Results
from taxotune.analysis.shipping import ship_best
from taxotune.analysis.standings import Status, status_of
from taxotune.errors import InputError, SweepError
from taxotune.store.folder import Folder, StorageError
from taxotune.store.lease import leased
from taxotune.store.records import BASELINE, Progress
from taxotune.store.sweep_folder import SweepFolder, check_vacant
from taxotune.trainables.families import family_named
from taxotune.tuning.hardware import Hardware, expects_gpu, machine_slowness
from taxotune.tuning.preparation import (
    choose_encoders,
    profile_of,
    read_dataset,
    spaces_of,
    with_checked_vectors,
)
from taxotune.tuning.ray_start import NoCluster, running_ray
from taxotune.tuning.spec import DEFAULT_BUDGET, Spec, validated

Watcher = Callable[[Status], None]


def start_sweep(
    spec: Spec, sources: Sequence[Any], out: Folder, watch: Watcher, started: float
) -> Results:
    """`sources` holds the data, validation and test sources; `started` is a `time.monotonic()`."""
    check_vacant(out, "sweep")
    if "mlflow" in spec.loggers and not find_spec("mlflow"):
        raise InputError("loggers: mlflow is not installed. Run `pip install mlflow`.")
    spec = with_checked_vectors(spec)
    data, notes = read_dataset(spec, *sources, test_share=spec.test_share)
    gpu = expects_gpu(spec)
    encoders, skipped = choose_encoders(spec, data, gpu=gpu)
    profile = profile_of(data, encoders, gpu=gpu, threads=1, word_vectors=spec.word_vectors)
    searched = spaces_of(spec, profile)
    notes += skipped + [
        f"space.{name} is not used, since {name} is not searched."
        for name in spec.space
        if name not in searched
    ]
    kinds = [family_named(spec.system(name).family).pretrained for name in searched]
    if spec.word_vectors and "word vectors" not in kinds:
        notes.append("--word-vectors is not used. Name a family that reads them, such as cnn.")
    # With no limit given, systems run once each, as they were published.
    trials = spec.trials or (len(searched) if spec.systems and not spec.budget else None)
    budget = spec.budget or (None if trials else DEFAULT_BUDGET)
    progress = Progress(budget=budget, trials=trials, notes=notes, notes_on_data=len(notes))
    watch(status_of([], progress, spec.metric))
    sweep = SweepFolder(out)
    with ExitStack() as stack:
        try:
            stack.enter_context(leased(out))
        except StorageError as error:
            raise InputError(f"--out: {error}") from None
        sweep.create(spec.model_dump(), [asdict(encoder) for encoder in encoders], data, progress)
        try:
            return _run(sweep, spec, progress, watch, started)
        except NoCluster:
            # Nothing has run, and the corrected command should find the folder as empty as before.
            sweep.discard()
            raise


def resume_sweep(sweep: SweepFolder, more: Spec, watch: Watcher, started: float) -> Results:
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
    spec = with_checked_vectors(
        validated(Spec, sweep.spec | {"address": more.address}, sweep.folder)
    )
    with leased(sweep.folder):
        return _run(sweep, spec, progress, watch, started - before.elapsed)


def _run(
    sweep: SweepFolder, spec: Spec, progress: Progress, watch: Watcher, started: float
) -> Results:
    def clock() -> float:
        return time.monotonic() - started

    slowness = machine_slowness()
    with running_ray(spec.address, spec.cpus):
        from taxotune.tuning.search import Search

        hardware = Hardware.of_running_ray(spec, slowness)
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
