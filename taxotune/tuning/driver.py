"""One run of a search, new or resumed. An executor carries out the jobs that the driver gives."""

import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Protocol

from taxotune.analysis.status import Status, status_of
from taxotune.experiment.experiment import Experiment
from taxotune.experiment.shipping import ship_best
from taxotune.storage.folder import StorageError
from taxotune.storage.records import Progress
from taxotune.storage.repair import repair
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.trainables.jobs import Job, JobResult, TrialJob, Workload
from taxotune.trainables.own_code import packed
from taxotune.tuning.asha import FamilyAsha
from taxotune.tuning.budget.costs import CostContext
from taxotune.tuning.budget.family_state import FamilyState
from taxotune.tuning.budget.planner import Planner
from taxotune.tuning.budget.schedule import Schedule, Slots
from taxotune.tuning.journal import Journal
from taxotune.tuning.recorder import SweepRecorder
from taxotune.tuning.sampler import Study, quiet_optuna
from taxotune.tuning.searched_families import SearchedFamily

_SECONDS_BETWEEN_UPDATES = 0.5
# The status is worked out from all trials, so with many it is updated less often.
_SHARE_FOR_UPDATES = 0.02
_SECONDS_BETWEEN_SAVES = 3.0
_SECONDS_BETWEEN_JOURNALS = 10.0
_ENSEMBLE_SECONDS_PER_SCORE = 1e-6
_REPORT_SECONDS_PER_SCORE = 1e-7


class Executor(Protocol):
    threads: int
    """For each trial."""
    gpu: bool

    def run(self, driver: "Driver") -> None:
        """Carry out `next_job` after `next_job`, until none is left or `should_stop`."""


class Driver:
    def __init__(
        self,
        sweep: SweepFolder,
        experiment: Experiment,
        families: list[SearchedFamily],
        progress: Progress,
        *,
        started: float,
        machine_time_factor: float = 1.0,
        watch: Callable[[Status], None] = lambda _: None,
        sampler: Any = None,
    ) -> None:
        """`started` is the `time.monotonic()` at which the sweep's clock stood at 0.

        `sampler` is an Optuna sampler of the user's, in place of the one that the settings name.
        """
        settings = experiment.settings
        self.sweep = sweep
        self.experiment = experiment
        self.progress = progress
        self._spaces = {one.name: one.space for one in families if not one.is_baseline}
        self._started = started
        self._watch = watch
        self._update_due = self._saved = self._journal_saved = -math.inf
        self._signalled = threading.Event()
        repair(sweep)
        sweep.put_ranges({name: space.described() for name, space in self._spaces.items()})
        trials = sweep.trials()
        context = CostContext(experiment, machine_time_factor)
        with quiet_optuna():
            states = _states(families, context, len(trials), sampler or settings.sampler)
            self._journal = Journal(sweep, self._spaces)
        self.schedule = Schedule(states, self.clock, *_deadline(progress, context, len(states)))
        self.recorder = SweepRecorder(sweep, trials, self.schedule, progress.notes)
        stops_trials = settings.scheduler == "asha" and settings.sampler != "grid"
        counted = [trial for trial in trials if trial.counts]
        self.asha = FamilyAsha(counted, is_on=stops_trials, excess=experiment.excess)
        runs_to_its_limit = (
            settings.use_whole_budget or progress.trials or settings.trials_per_family
        )
        self._planner = Planner(
            self.schedule,
            progress.trials,
            self.recorder.note,
            sweep.next_trial_number(),
            ends_early=settings.sampler == "tpe" and not runs_to_its_limit,
            trials_per_family=settings.trials_per_family,
        )

    def run(self, executor: Executor, signalled: threading.Event) -> bool:
        """Search until the limits are reached; false if `signalled` cut it short."""
        self._signalled = signalled
        with quiet_optuna():
            executor.run(self)
        finished = not signalled.is_set()
        if finished:
            self.recorder.note(self._planner.ending())
        self._update(force=True)
        return finished

    def close(self, *, finished: bool) -> Progress:
        """Ship, unless a job has done so. Returns how the run ended, which is yet to be stored."""
        if self.sweep.shipment() and not self.recorder.shipped_the_best:
            ship_best(self.sweep, self.experiment)
        ended = replace(self.progress, state="finished" if finished else "interrupted")
        return replace(ended, elapsed=self.clock())

    def count_gpu_seconds(self, *, held: float = 0.0, busy: float = 0.0) -> None:
        so_far = self.progress
        self.progress = replace(
            so_far,
            gpu_seconds=so_far.gpu_seconds + held,
            busy_gpu_seconds=so_far.busy_gpu_seconds + busy,
        )

    def clock(self) -> float:
        return time.monotonic() - self._started

    def workload(self) -> Workload:
        # A copy, without all that this process has worked out from the experiment.
        experiment = self.experiment.changed()
        deadline = time.time() + self.schedule.left
        return Workload(self.sweep.folder, experiment, deadline, packed(experiment, self._spaces))

    def next_job(self, slots: Slots) -> Job | None:
        job = self._planner.next_job(slots)
        if job:
            self.recorder.started(job)
        return job

    def reported(self, job: Job, result: JobResult, *, last: bool) -> None:
        self.recorder.reported(job, result, last=last)
        if last and result.storage_failed:
            raise StorageError(result.error)

    def should_stop(self) -> bool:
        """An executor asks this often, which also keeps the status current."""
        self._update()
        return self._signalled.is_set() or self._is_late()

    def _is_late(self) -> bool:
        """A sweep with no model goes on until it has one."""
        schedule = self.schedule
        is_searching = any(isinstance(job, TrialJob) for job in schedule.running)
        grace = 0 if is_searching else schedule.ensemble_seconds or 0
        return schedule.left < -grace and schedule.leader is not None

    def _update(self, *, force: bool = False) -> None:
        now = self.clock()
        self.recorder.write_table(force=force)
        if force or now >= self._update_due:
            self.progress = replace(self.progress, elapsed=now)
            finishing = [j.family for j in self.schedule.running if not isinstance(j, TrialJob)]
            trials = list(self.recorder.trials.values())
            began = time.thread_time()
            status = status_of(trials, self.progress, self.experiment.settings.metric, finishing)
            pause = (time.thread_time() - began) / _SHARE_FOR_UPDATES
            self._update_due = now + max(_SECONDS_BETWEEN_UPDATES, pause)
            self._watch(status)
        if force or now - self._journal_saved >= _SECONDS_BETWEEN_JOURNALS:
            self._journal_saved = now
            self._journal.write(self.recorder.trials.values())
        if force or now - self._saved >= _SECONDS_BETWEEN_SAVES:
            self._saved = now
            self.sweep.put_progress(self.progress)


def _states(
    families: list[SearchedFamily], context: CostContext, trials_so_far: int, sampler: Any
) -> dict[str, FamilyState]:
    states = {}
    for index, searched in enumerate(families):
        # The same seed after a resume would propose the same configs again.
        seed = (context.experiment.settings.seed + 7919 * trials_so_far + 104729 * index) % 2**32
        by_chance = 2 if searched.family.slow else 6
        study = Study(
            searched.space,
            seed=seed,
            random_trials=by_chance,
            first=searched.inherited,
            sampler=sampler,
            excess=context.experiment.excess,
        )
        states[searched.name] = FamilyState(searched, study, context)
    return states


def _deadline(
    progress: Progress, context: CostContext, families: int
) -> tuple[float, float | None]:
    """When trials and finalizing end, and the seconds that the ensemble has after that.

    Stopping Ray and writing the report come out of the budget too.
    """
    scores = context.machine_time_factor * families * context.validation_cells
    ensemble = None
    if context.experiment.settings.ensemble:
        ensemble = 2 + scores * _ENSEMBLE_SECONDS_PER_SCORE
    if progress.budget is None:
        return math.inf, ensemble
    this_run = max(0, progress.budget - progress.elapsed)
    closing = min(9 + 0.01 * this_run, 60) + scores * _REPORT_SECONDS_PER_SCORE
    if ensemble:
        ensemble = min(0.15 * this_run, ensemble + 0.01 * this_run)
    return progress.budget - min(0.25 * this_run, closing) - (ensemble or 0), ensemble
