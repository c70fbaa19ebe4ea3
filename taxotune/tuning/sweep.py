"""A sweep from its settings to its report: prepare, search, finish."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from taxotune.analysis.report.writing import write_report
from taxotune.analysis.results import Results
from taxotune.analysis.status import Status, status_of
from taxotune.classifiers.memory import give_back_memory
from taxotune.errors import SweepError
from taxotune.experiment.dataset import with_checked_vectors
from taxotune.experiment.experiment import Experiment
from taxotune.experiment.own_code import check_metric
from taxotune.experiment.settings_files import check_names
from taxotune.metrics.scores import Metric
from taxotune.storage.claims import announce, claimed_folder, keep_contents
from taxotune.storage.folder import Folder, Location
from taxotune.storage.records import Progress, Trial
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import FIRST_FILES, SweepFolder
from taxotune.tuning.executors.hardware import Hardware, machine_time_factor
from taxotune.tuning.executors.ray_start import running_ray
from taxotune.tuning.mlflow_log import MlflowLog, check_installed
from taxotune.tuning.preparing import prepared
from taxotune.tuning.searched_families import (
    SearchedFamily,
    searched_families,
)
from taxotune.tuning.stopping import stop_signals
from taxotune.tuning.tensorboard_log import TensorBoardLog
from taxotune.tuning.warm_start import (
    WarmStart,
    earlier_sweep,
)

if TYPE_CHECKING:
    from taxotune.tuning.driver import Executor


@dataclass(frozen=True)
class Hooks:
    """The objects that a program hands to one run of a sweep. They are not stored."""

    watch: Callable[[Status], None] = lambda _: None
    sampler: Any = None
    callbacks: Sequence[Any] = ()


class Interrupted(KeyboardInterrupt):
    """The sweep stopped in good order, and `results` holds what it had found."""

    def __init__(self, results: Results) -> None:
        super().__init__()
        self.results = results


def start_sweep(
    settings: SweepSettings, sources: Sequence[Any], out: Location, hooks: Hooks, started: float
) -> Results:
    """`sources` are those of `read_dataset`; `started` is a `time.monotonic()`."""
    check_installed(settings)
    with claimed_folder(out, "sweep", [*sources, settings.unlabelled]) as folder:
        sweep = SweepFolder(folder)
        experiment, progress = create_sweep(sweep, settings, sources)
        hooks.watch(status_of([], progress, settings.metric))
        try:
            return _run(sweep, experiment, progress, hooks, started)
        finally:
            # The results outlive the lease.
            sweep.folder = Folder.at(out)


def create_sweep(
    sweep: SweepFolder, settings: SweepSettings, sources: Sequence[Any]
) -> tuple[Experiment, Progress]:
    experiment, progress = prepared(settings, sources)
    announce(sweep.folder, FIRST_FILES)
    sweep.create(experiment.settings, experiment.encoders, experiment.data, progress)
    return experiment, progress


def resume_sweep(sweep: SweepFolder, more: SweepSettings, hooks: Hooks, started: float) -> Results:
    """`more` holds what to add, and where to run."""
    before = sweep.progress()
    trials = sweep.trials()
    if before.state == "finished" and not (more.budget or more.trials or all_failed(trials)):
        # An earlier release wrote the report after it had marked the sweep as finished.
        results = Results(sweep)
        write_report(results)
        return _if_within_the_limits(results)
    progress = before.extended(more.budget, more.trials, sum(trial.counts for trial in trials))
    settings = replace(sweep.settings, address=more.address, cpus=more.cpus, gpus=more.gpus)
    settings = with_checked_vectors(settings)
    check_installed(settings)
    check_names(settings, f"{sweep.folder}: ")
    experiment = Experiment.open(sweep).changed(settings=settings)
    if Metric.parse(settings.metric).is_users:
        check_metric(experiment.problem)
    with sweep.leased():
        return _run(sweep, experiment, progress, hooks, started - before.elapsed)


def families_of(sweep: SweepFolder, experiment: Experiment) -> list[SearchedFamily]:
    """A resumed sweep keeps those that it began with, whatever the default ones are by then."""
    warm_start = WarmStart()
    # A sweep resumes also where the one that it started from is gone.
    if sweep.settings.from_ and SweepFolder(Folder.at(sweep.settings.from_)).is_reachable():
        warm_start = WarmStart.of(earlier_sweep(sweep.settings.from_))
    return searched_families(experiment, list(sweep.ranges()) or experiment.families, warm_start)


@contextmanager
def executor_for(
    settings: SweepSettings, hooks: Hooks, note: Callable[[str], None]
) -> Iterator["Executor"]:
    with running_ray(settings.address, settings.cpus):
        from taxotune.tuning.executors.ray_tune import RayTuneExecutor

        yield RayTuneExecutor(Hardware.of_running_ray(settings, note), hooks.callbacks)


def _run(
    sweep: SweepFolder, experiment: Experiment, progress: Progress, hooks: Hooks, started: float
) -> Results:
    settings = experiment.settings
    time_factor = machine_time_factor()
    log = MlflowLog(settings, str(sweep.folder)) if "mlflow" in settings.loggers else None
    with stop_signals() as signalled:
        with executor_for(settings, hooks, progress.notes.append) as executor:
            # It imports Ray Tune and Optuna, for which bad input should not have to wait.
            from taxotune.tuning.driver import Driver

            if signalled.is_set():
                raise KeyboardInterrupt
            # Until Ray is up nothing has run, and the same command starts afresh.
            keep_contents(sweep.folder)
            experiment = experiment.changed(gpu=executor.gpu, threads=executor.threads)
            driver = Driver(
                sweep,
                experiment,
                families_of(sweep, experiment),
                progress,
                started=started,
                machine_time_factor=time_factor,
                watch=hooks.watch,
                sampler=hooks.sampler,
            )
            if log:
                driver.recorder.listeners.append(log.trial_reported)
            if "tensorboard" in settings.loggers:
                driver.recorder.listeners.append(TensorBoardLog(sweep.logs).trial_reported)
            give_back_memory()
            finished = driver.run(executor, signalled)
        ended = driver.close(finished=finished)
        results = Results(sweep, ended)
        write_report(results)
        # Last, so that a finished sweep always has its report.
        sweep.put_progress(ended)
    if log:
        log.sweep_ended(results)
    if not finished:
        raise Interrupted(results)
    if all_failed(results.trials) or results.shipped is None:
        cause = next((t.error for t in reversed(results.trials) if t.error), "no cause is known")
        raise SweepError(
            f"Every trial failed. The last error: {cause}\nSee {sweep.folder}/trials.csv."
        )
    return _if_within_the_limits(results)


def _if_within_the_limits(results: Results) -> Results:
    shipment = results.leaderboard.shipment
    if shipment and shipment.too_slow:
        raise SweepError(
            f"{shipment.reason} It is in {results.sweep.shipped_model}. Allow more, search "
            "lighter families, or try `taxotune distill`."
        )
    return results


def all_failed(trials: list[Trial]) -> bool:
    failed = any(trial.status == "failed" and not trial.is_baseline for trial in trials)
    return failed and not any(trial.counts for trial in trials)
