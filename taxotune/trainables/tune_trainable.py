"""A sweep's trainable. It takes any job, so a reused actor keeps its imports, data and cache."""

import os
import socket
import threading
from typing import Any

import ray
from ray import tune

from taxotune.classifiers.devices import hide_cards
from taxotune.trainables.jobs import Job, JobResult, TrialJob
from taxotune.trainables.own_code import unpack
from taxotune.trainables.shared_cache import SharedCache
from taxotune.trainables.worker import Worker

_TIMEOUT_FACTOR = 10
_SHORTEST_TIMEOUT = 900.0


class JobTrainable(tune.Trainable):
    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([config["resources"]])

    def setup(self, config: dict[str, Any]) -> None:
        if "GPU" in config["resources"]:
            # A node whose card runs no kernel says so in a note, and fails no trial.
            os.environ["TAXOTUNE_DEVICE"] = "auto"
        else:
            hide_cards()
        self._cache_actor = ray.get_actor(config["cache_actor"])
        workload: Any = ray.get(ray.get(self._cache_actor.workload.remote())[0])
        self._own_code_error: str = ""
        try:
            unpack(workload.own_code)
        except Exception as error:
            # Raised here, it would cost a new process for each try of each trial.
            self._own_code_error = f"{type(error).__name__}: {error}. Install it on every node."
        self._cache: SharedCache = SharedCache(self._cache_actor)
        self._worker: Worker = Worker(workload, self._cache)
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._job: Job = new_config["job"]
        self._results = self._worker.results(self._job)
        self._cache.begin_job(pooled=isinstance(self._job, TrialJob) and self._job.pooled)
        return True

    def step(self) -> dict[str, Any]:
        result = self._watched_step()
        done = result.status != "running"
        return {"job_result": result, "seconds": result.seconds, "done": done, **result.metrics}

    def _watched_step(self) -> JobResult:
        """A hung step cannot be stopped from inside, so its process ends, and the retry reports."""
        if self._own_code_error:
            return JobResult(status="failed", error=self._own_code_error, host=socket.gethostname())
        limit = max(_SHORTEST_TIMEOUT, _TIMEOUT_FACTOR * self._job.estimate)
        if isinstance(self._job, TrialJob):
            limit = self._worker.experiment.settings.trial_timeout or limit
        key = f"hung {self._job.name}"
        host: Any = ray.get(self._cache_actor.look_up.remote(key))
        if host:
            error = f"TimeoutError: no result in {limit:.0f} s; trial_timeout sets the limit"
            return JobResult(status="failed", error=error, seconds=limit, host=ray.get(host[0]))

        def end_process() -> None:
            ray.get(self._cache_actor.keep.remote(key, socket.gethostname(), 0))
            os._exit(1)

        watchdog = threading.Timer(limit, end_process)
        watchdog.daemon = True
        watchdog.start()
        try:
            return next(self._results)
        finally:
            watchdog.cancel()

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        """Checkpoints are kept in the sweep folder, where a new Tuner finds them too."""
