"""Joins the driver to Tune."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from taxotune.trainables.gpu_memory import trials_a_card
from taxotune.trainables.jobs import Job, JobResult, TrialJob
from taxotune.tuning.driver import Driver
from taxotune.tuning.executors.hardware import Hardware

_SECONDS_BETWEEN_PLANS = 1.0


class PlannedSearcher(Searcher):
    def __init__(self, driver: Driver, hardware: Hardware, cache_actor: str) -> None:
        # Given a metric, Tune would demand it of failed trials and of the other jobs too.
        super().__init__()
        self._driver = driver
        self._hardware = hardware
        self._cache_actor = cache_actor
        self._jobs: dict[str, tuple[Job, JobResult]] = {}
        """By Tune's id, each with its latest result."""
        self._next_plan = 0.0
        self.failure: Exception | None = None

    def suggest(self, trial_id: str) -> Any:
        # Tune asks ten times a second, and the answer changes only when a job ends or time passes.
        if self._jobs and time.monotonic() < self._next_plan:
            return None
        states = self._driver.schedule.states.values()
        shares = [state.gpu_share for state in states if state.on_gpu and not state.retired]
        sharing = self._hardware.settings.trials_per_gpu or trials_a_card(shares)
        job = None
        if not self.failure:
            with self.keeping_failure():
                job = self._driver.next_job(self._hardware.slots(sharing))
        if job is None:
            self._next_plan = time.monotonic() + _SECONDS_BETWEEN_PLANS
            return None if self._jobs else Searcher.FINISHED
        self._jobs[trial_id] = job, JobResult()
        config = {
            "job": job,
            "cache_actor": self._cache_actor,
            "resources": self._hardware.resources(sharing, on_gpu=job.on_gpu),
        }
        if isinstance(job, TrialJob):
            # Tune's loggers show the plain values.
            config |= {"family": job.family, "trial": job.trial, "params": job.params}
        return config

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        job, _ = self._jobs[trial_id]
        self._jobs[trial_id] = job, replace(result["job_result"], member="")
        with self.keeping_failure():
            self._driver.reported(job, result["job_result"], last=False)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        lost = "WorkerDied: its process ended on every try, perhaps for lack of memory"
        died = replace(self._jobs[trial_id][1], status="failed", error=lost)
        self._end(trial_id, died if error or result is None else result["job_result"])

    def _end(self, trial_id: str, result: JobResult) -> None:
        self._next_plan = 0.0
        job, _ = self._jobs.pop(trial_id)
        with self.keeping_failure():
            self._driver.reported(job, result, last=True)

    @contextmanager
    def keeping_failure(self) -> Iterator[None]:
        """Tune would blame a trial for an error raised here. It must end the sweep instead."""
        try:
            yield
        except Exception as error:
            self.failure = self.failure or error

    def abandon(self) -> None:
        """Record the jobs that were under way when Tune stopped."""
        for trial_id, (_, latest) in list(self._jobs.items()):
            self._end(trial_id, replace(latest, status="interrupted"))

    def get_state(self) -> dict[str, Any]:
        """Tune's snapshots need nothing from here: a sweep resumes from its own records."""
        return {}

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()

    def __getstate__(self) -> dict[str, Any]:
        return {"_metric": self._metric, "_mode": self._mode}


class Watch(tune.Stopper):
    """Runs `check` on every turn of Tune's loop, and stops all trials once it says so."""

    def __init__(self, check: Callable[[], bool]) -> None:
        self._check = check

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return False

    def stop_all(self) -> bool:
        return self._check()

    def __getstate__(self) -> dict[str, Any]:
        return {}
