"""A sweep from its settings to its report: prepare, search, finish."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from taxotune.analysis.report.writing import write_report
from taxotune.analysis.results import Results
from taxotune.analysis.status import Status, status_of
from taxotune.classifiers.memory import give_back_memory
from taxotune.errors import InputError, SweepError
from taxotune.experiment.dataset import with_checked_vectors
from taxotune.experiment.experiment import Experiment
from taxotune.experiment.settings_files import check_names
from taxotune.storage.claims import announce, claimed_folder, keep_contents
from taxotune.storage.folder import Folder, Location
from taxotune.storage.records import Progress, Trial
from taxotune.storage.settings import DEFAULT_BUDGET, SweepSettings
from taxotune.storage.sweep_folder import FIRST_FILES, SweepFolder
from taxotune.tuning.executors.hardware import Hardware, expects_gpu, machine_time_factor
from taxotune.tuning.executors.ray_start import running_ray
from taxotune.tuning.mlflow_log import MlflowLog, check_installed
from taxotune.tuning.searched_families import (
    SearchedFamily,
    notes_on_unused_settings,
    searched_families,
)
from taxotune.tuning.warm_start import WarmStart, earlier_sweep, notes_on_what_is_left_out

if TYPE_CHECKING:
    from taxotune.tuning.driver import Executor

Watcher = Callable[[Status], None]


class Interrupted(KeyboardInterrupt):
    """The sweep stopped in good order, and `results` holds what it had found."""

    def __init__(self, results: Results) -> None:
        super().__init__()
        self.results = results


def start_sweep(
    settings: SweepSettings, sources: Sequence[Any], out: Location, watch: Watcher, started: float
) -> Results:
    """`sources` are those of `read_dataset`; `started` is a `time.monotonic()`."""
    check_installed(settings)
    with claimed_folder(out, "sweep", [*sources, settings.unlabelled]) as folder:
        sweep = SweepFolder(folder)
        experiment, progress = create_sweep(sweep, settings, sources)
        watch(status_of([], progress, settings.metric))
        try:
            return _run(sweep, experiment, progress, watch, started)
        finally:
            # The results outlive the lease.
            sweep.folder = Folder.at(out)


def create_sweep(
    sweep: SweepFolder, settings: SweepSettings, sources: Sequence[Any]
) -> tuple[Experiment, Progress]:
    """Read and check all that a new sweep needs, and then write its first files."""
    earlier = earlier_sweep(settings.from_) if settings.from_ else None
    warm_start = WarmStart.of(earlier) if earlier else WarmStart()
    if earlier:
        if not warm_start.best:
            raise InputError(f"--from: no trial in {earlier.folder} has run to its end yet.")
        settings = replace(settings, from_=str(earlier.folder))
    experiment, notes = Experiment.read(
        settings, sources, gpu=expects_gpu(settings), earlier=earlier.data if earlier else None
    )
    families = searched_families(experiment, experiment.families, warm_start)
    notes += notes_on_unused_settings(experiment, families)
    if earlier:
        notes += notes_on_what_is_left_out(earlier.settings, settings)
    trials = settings.trials
    if settings.systems and not (settings.budget or trials):
        # Each runs once, as published.
        trials = len(experiment.families)
    budget = settings.budget or (None if trials else DEFAULT_BUDGET)
    progress = Progress(budget=budget, trials=trials, notes=notes, notes_on_data=len(notes))
    announce(sweep.folder, FIRST_FILES)
    sweep.create(experiment.settings, experiment.encoders, experiment.data, progress)
    return experiment, progress


def resume_sweep(
    sweep: SweepFolder, more: SweepSettings, watch: Watcher, started: float
) -> Results:
    """`more` holds what to add, and where to run."""
    before = sweep.progress()
    trials = sweep.trials()
    if before.state == "finished" and not (more.budget or more.trials or _all_failed(trials)):
        # The last run may have been cut short while it wrote the report.
        results = Results(sweep)
        write_report(results)
        return _if_quick_enough(results)
    progress = before.extended(more.budget, more.trials, sum(trial.counts for trial in trials))
    settings = with_checked_vectors(replace(sweep.settings, address=more.address))
    check_installed(settings)
    check_names(settings, f"{sweep.folder}: ")
    experiment = replace(Experiment.open(sweep), settings=settings)
    with sweep.leased():
        return _run(sweep, experiment, progress, watch, started - before.elapsed)


def families_of(sweep: SweepFolder, experiment: Experiment) -> list[SearchedFamily]:
    """A resumed sweep keeps those that it began with, whatever the default ones are by then."""
    warm_start = WarmStart()
    # A sweep resumes also where the one that it started from is gone.
    if sweep.settings.from_ and SweepFolder(Folder.at(sweep.settings.from_)).is_reachable():
        warm_start = WarmStart.of(earlier_sweep(sweep.settings.from_))
    return searched_families(experiment, list(sweep.ranges()) or experiment.families, warm_start)


@contextmanager
def _executor(settings: SweepSettings, note: Callable[[str], None]) -> Iterator["Executor"]:
    with running_ray(settings.address, settings.cpus):
        from taxotune.tuning.executors.ray_tune import RayTuneExecutor

        yield RayTuneExecutor(Hardware.of_running_ray(settings, note))


def _run(
    sweep: SweepFolder, experiment: Experiment, progress: Progress, watch: Watcher, started: float
) -> Results:
    settings = experiment.settings
    time_factor = machine_time_factor()
    log = MlflowLog(settings, str(sweep.folder)) if "mlflow" in settings.loggers else None
    with _executor(settings, progress.notes.append) as executor:
        # It imports Ray Tune and Optuna, for which bad input should not have to wait.
        from taxotune.tuning.driver import Driver

        # Until Ray is up nothing has run, and the same command starts afresh.
        keep_contents(sweep.folder)
        experiment = replace(experiment, gpu=executor.gpu, threads=executor.threads)
        driver = Driver(
            sweep,
            experiment,
            families_of(sweep, experiment),
            progress,
            started=started,
            machine_time_factor=time_factor,
            watch=watch,
        )
        if log:
            driver.recorder.listeners.append(log.trial_ended)
        give_back_memory()
        finished = driver.run(executor)
    driver.close(finished=finished)
    results = Results(sweep)
    write_report(results)
    if log:
        log.sweep_ended(results)
    if not finished:
        raise Interrupted(results)
    if _all_failed(results.trials) or results.shipped is None:
        cause = next((t.error for t in reversed(results.trials) if t.error), "no cause is known")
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
