"""Joins the driver to Tune."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.search import Searcher

from taxotune.errors import SweepError
from taxotune.trainables.gpu_memory import trials_a_card
from taxotune.trainables.jobs import Job, JobResult, TrialJob
from taxotune.tuning.driver import Driver
from taxotune.tuning.executors.hardware import Hardware
from taxotune.tuning.executors.lost_jobs import Losses

_SECONDS_BETWEEN_PLANS = 1.0
_SECONDS_BETWEEN_COUNTS = 1.0


@dataclass
class _UnderWay:
    job: Job
    latest: JobResult = field(default_factory=JobResult)
    resources: dict[str, float] = field(default_factory=dict)
    has_a_worker: bool = False
    losses: Losses = field(default_factory=Losses)


class PlannedSearcher(Searcher):
    def __init__(self, driver: Driver, hardware: Hardware, cache_actor: str) -> None:
        # Given a metric, Tune would demand it of failed trials and of the other jobs too.
        super().__init__()
        self._driver = driver
        self._hardware = hardware
        self._cache_actor = cache_actor
        self._jobs: dict[str, _UnderWay] = {}
        """By Tune's id."""
        self._to_retry = deque[_UnderWay]()
        self._next_plan = 0.0
        self._counted = self._last_at_work = time.monotonic()
        self.failure: Exception | None = None

    def suggest(self, trial_id: str) -> Any:
        # Tune asks ten times a second, and the answer changes only when a job ends or time passes.
        if self._jobs and not self._to_retry and time.monotonic() < self._next_plan:
            return None
        states = self._driver.schedule.states.values()
        shares = [state.gpu_share for state in states if state.on_gpu and not state.retired]
        sharing = self._hardware.settings.trials_per_gpu or trials_a_card(shares)
        one = self._to_retry.popleft() if self._to_retry else self._planned(sharing)
        if one is None:
            self._next_plan = time.monotonic() + _SECONDS_BETWEEN_PLANS
            return None if self._jobs else Searcher.FINISHED
        self._jobs[trial_id] = one
        job = one.job
        one.resources = self._hardware.resources(sharing, on_gpu=job.on_gpu)
        config = {"job": job, "cache_actor": self._cache_actor, "resources": one.resources}
        if isinstance(job, TrialJob):
            # Tune's loggers show the plain values.
            config |= {"family": job.family, "trial": job.trial, "params": job.params}
        return config

    def _planned(self, sharing: int) -> _UnderWay | None:
        job = None
        if not self.failure:
            with self._keeping_failure():
                job = self._driver.next_job(self._hardware.slots(sharing))
        return _UnderWay(job) if job else None

    def on_trial_result(self, trial_id: str, result: dict[str, Any]) -> None:
        one = self._jobs[trial_id]
        self._keep(one, result["job_result"])
        with self._keeping_failure():
            self._driver.reported(one.job, result["job_result"], last=False)

    def on_trial_complete(
        self, trial_id: str, result: dict[str, Any] | None = None, error: bool = False
    ) -> None:
        """After an error, `lost` follows with its cause."""
        if not error:
            one = self._jobs.pop(trial_id)
            last = result["job_result"] if result else replace(one.latest, status="interrupted")
            self._keep(one, last)
            self._end(one, last)

    def started(self, trial: Any) -> None:
        self._jobs[trial.trial_id].has_a_worker = True

    def lost(self, trial: Any) -> None:
        """Retries are made here, since Tune has none for an actor that died while it was idle."""
        one = self._jobs.pop(trial.trial_id)
        one.losses.add(trial, had_started=one.has_a_worker)
        if one.losses.are_too_many:
            self._end(one, replace(one.latest, status="failed", error=one.losses.cause))
        else:
            latest = replace(one.latest, seconds=0)
            self._to_retry.append(replace(one, latest=latest, has_a_worker=False))

    def should_stop(self) -> bool:
        with self._keeping_failure():
            self._count_the_cards()
            self._check_for_workers()
            return self._driver.should_stop() or self.failure is not None
        return True

    def abandon(self) -> None:
        """Record the jobs that were under way when Tune stopped."""
        for one in [*self._jobs.values(), *self._to_retry]:
            self._end(one, replace(one.latest, status="interrupted"))

    def _keep(self, one: _UnderWay, result: JobResult) -> None:
        worked = max(0, result.seconds - one.latest.seconds)
        self._driver.count_gpu_seconds(busy=worked * one.resources.get("GPU", 0))
        one.latest = replace(result, member="")

    def _count_the_cards(self) -> None:
        now = time.monotonic()
        if now - self._counted >= _SECONDS_BETWEEN_COUNTS:
            self._driver.count_gpu_seconds(held=self._hardware.cards_held() * (now - self._counted))
            self._counted = now

    def _check_for_workers(self) -> None:
        if not self._jobs or any(one.has_a_worker for one in self._jobs.values()):
            self._last_at_work = time.monotonic()
            return
        limit = self._hardware.settings.worker_timeout
        if time.monotonic() - self._last_at_work > limit:
            wants_a_card = any(one.job.on_gpu for one in self._jobs.values())
            raise SweepError(
                f"No {'GPU ' if wants_a_card else ''}worker came in {limit:.0f} s, the limit that "
                "worker_timeout sets. `ray status` may say why. Finished trials are kept: go on "
                f"with `taxotune resume`{', with --gpus 0 to use CPUs' if wants_a_card else ''}."
            )

    def _end(self, one: _UnderWay, result: JobResult) -> None:
        self._next_plan = 0.0
        self._last_at_work = time.monotonic()
        with self._keeping_failure():
            self._driver.reported(one.job, result, last=True)

    @contextmanager
    def _keeping_failure(self) -> Iterator[None]:
        """Tune would blame a trial for an error raised here. It must end the sweep instead."""
        try:
            yield
        except Exception as error:
            self.failure = self.failure or error

    def get_state(self) -> dict[str, Any]:
        """Tune's snapshots need nothing from here: a sweep resumes from its own records."""
        return {}

    def save(self, checkpoint_path: str) -> None:
        Path(checkpoint_path).touch()

    def __getstate__(self) -> dict[str, Any]:
        return {"_metric": self._metric, "_mode": self._mode}


class WorkerEvents(tune.Callback):
    """What Tune tells its callbacks and not its searcher."""

    def __init__(self, searcher: PlannedSearcher) -> None:
        self._searcher = searcher

    def on_trial_start(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self._searcher.started(trial)

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self._searcher.lost(trial)

    def __getstate__(self) -> dict[str, Any]:
        return {}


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
