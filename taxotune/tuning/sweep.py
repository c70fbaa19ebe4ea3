"""A sweep from its settings to its report: prepare, search, finish."""

import time
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any

from taxotune.analysis.report.writing import write_report
from taxotune.analysis.results import Results
from taxotune.analysis.status import Status, status_of
from taxotune.classifiers.memory import give_back_memory
from taxotune.errors import SweepError
from taxotune.experiment.shipping import ship_best
from taxotune.storage.claims import announce, claimed_folder, keep_contents
from taxotune.storage.folder import Folder, Location
from taxotune.storage.records import Progress, Trial
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import FIRST_FILES, SweepFolder
from taxotune.tuning.executors.hardware import Hardware, expects_gpu, machine_time_factor
from taxotune.tuning.executors.ray_start import running_ray
from taxotune.tuning.mlflow_log import MlflowLog, check_installed
from taxotune.tuning.prepared import Prepared, prepare, prepare_again

Watcher = Callable[[Status], None]


class Interrupted(KeyboardInterrupt):
    """The sweep stopped in good order, and `results` holds what it had found."""

    def __init__(self, results: Results) -> None:
        super().__init__()
        self.results = results


def start_sweep(
    settings: SweepSettings, sources: Sequence[Any], out: Location, watch: Watcher, started: float
) -> Results:
    """`sources` holds the data, validation and test sources; `started` is a `time.monotonic()`."""
    check_installed(settings)
    with claimed_folder(out, "sweep", [*sources, settings.unlabelled]) as folder:
        prepared = prepare(settings, sources, gpu=expects_gpu(settings))
        (budget, trials), notes = prepared.limits, list(prepared.notes)
        progress = Progress(budget=budget, trials=trials, notes=notes, notes_on_data=len(notes))
        watch(status_of([], progress, settings.metric))
        sweep, encoders = SweepFolder(folder), [asdict(encoder) for encoder in prepared.encoders]
        announce(folder, FIRST_FILES)
        sweep.create(asdict(prepared.settings), encoders, prepared.data, progress)
        try:
            return _run(sweep, prepared, progress, watch, started)
        finally:
            # The results outlive the lease.
            sweep.folder = Folder.at(out)


def resume_sweep(
    sweep: SweepFolder, more: SweepSettings, watch: Watcher, started: float
) -> Results:
    """`more` holds what to add, and where to run."""
    before, trials = sweep.progress(), sweep.trials()
    if before.state == "finished" and not (more.budget or more.trials or _all_failed(trials)):
        # The last run may have been cut short while it wrote the report.
        write_report(results := Results(sweep))
        return _if_quick_enough(results)
    progress = before.extended(more.budget, more.trials, sum(trial.counts for trial in trials))
    check_installed((prepared := prepare_again(sweep, more.address)).settings)
    with sweep.leased():
        return _run(sweep, prepared, progress, watch, started - before.elapsed)


def _run(
    sweep: SweepFolder, prepared: Prepared, progress: Progress, watch: Watcher, started: float
) -> Results:
    def clock() -> float:
        return time.monotonic() - started

    settings, time_factor = prepared.settings, machine_time_factor()
    log = MlflowLog(settings, str(sweep.folder)) if "mlflow" in settings.loggers else None
    with running_ray(settings.address, settings.cpus):
        from taxotune.tuning.driver import Driver

        # Until Ray is up nothing has run, and the same command starts afresh.
        keep_contents(sweep.folder)
        hardware = Hardware.of_running_ray(settings, time_factor, progress.notes.append)
        prepared = replace(prepared, gpu=hardware.gpu, threads=hardware.threads)
        driver = Driver(sweep, prepared, hardware, progress, clock, watch)
        driver.recorder.listeners += [log.trial_ended] if log else []
        give_back_memory()
        finished = driver.run()
    trials = list(driver.recorder.trials.values())
    if sweep.shipment() and not driver.recorder.shipped_the_best:
        ship_best(sweep)
    state: Any = "finished" if finished else "interrupted"
    sweep.put_progress(replace(progress, state=state, elapsed=clock()))
    write_report(results := Results(sweep))
    if log:
        log.sweep_ended(results)
    if not finished:
        raise Interrupted(results)
    if _all_failed(trials) or results.shipped is None:
        cause = next((t.error for t in reversed(trials) if t.error), "no cause is known")
        raise SweepError(
            f"Every trial failed. The last error: {cause}\nSee {sweep.folder}/trials.csv."
        )
    return _if_quick_enough(results)


def _if_quick_enough(results: Results) -> Results:
    shipment = results.leaderboard.shipment
    if shipment and shipment.too_slow:
        raise SweepError(
            f"{shipment.reason} It is in {results.sweep.shipped_model}. Allow more time, search "
            "quicker families, or try `taxotune distill`."
        )
    return results


def _all_failed(trials: list[Trial]) -> bool:
    failed = any(trial.status == "failed" and not trial.is_baseline for trial in trials)
    return failed and not any(trial.counts for trial in trials)
