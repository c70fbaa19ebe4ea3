"""The one Tune trainable. A reused actor keeps its imports, its data and its cache."""

import os
import socket
import threading
from collections.abc import Iterator
from typing import Any

import ray
from ray import tune

from taxotune.trainables.jobs import Job, JobResult
from taxotune.trainables.shared_cache import SharedCache
from taxotune.trainables.worker import Worker
from taxotune.tuning.batches import batch_report

REDUCTION = 3
"""ASHA lets one trial in this many pass a rung."""

_TIMEOUT_FACTOR = 10
_SHORTEST_TIMEOUT = 900.0


class JobTrainable(tune.Trainable):
    worker_class = Worker

    @classmethod
    def default_resource_request(cls, config: dict[str, Any]) -> tune.PlacementGroupFactory:
        return tune.PlacementGroupFactory([config["resources"]])

    def setup(self, config: dict[str, Any]) -> None:
        if "GPU" not in config["resources"]:
            # Ray leaves every card visible to an actor that asked for none.
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        self._shelf = ray.get_actor(config["shelf"])
        workload: Any = ray.get(ray.get(self._shelf.workload.remote())[0])
        self._cache: SharedCache = SharedCache(self._shelf)
        self._worker: Worker = self.worker_class(workload, self._cache)
        self.reset_config(config)

    def reset_config(self, new_config: dict[str, Any]) -> bool:
        self._job: Job = new_config["job"]
        self._reports = self._watched_reports(self._job)
        self._cache.begin_job(pooled=self._job.pooled)
        return True

    def step(self) -> dict[str, Any]:
        job = self._job
        report = batch_report(job, self._watched_reports) if job.companions else next(self._reports)
        result = {"report": report, "seconds": report.seconds, "done": report.status != "running"}
        if report.curve:
            result |= {"score": report.curve[-1], "rung": REDUCTION ** (len(report.curve) - 1)}
        return result

    def _watched_reports(self, job: Job) -> Iterator[JobResult]:
        reports = self._worker.reports(job)
        while True:
            yield self._watched_step(job, reports)

    def _watched_step(self, job: Job, reports: Iterator[JobResult]) -> JobResult:
        """A hung step cannot be stopped from inside, so its process ends, and the retry reports."""
        limit = max(_SHORTEST_TIMEOUT, _TIMEOUT_FACTOR * job.estimate)
        if job.kind == "trial":
            limit = self._worker.workload.trial_timeout or limit
        key = f"hung {job.kind} {job.trial}"
        host: Any = ray.get(self._shelf.look_up.remote(key))
        if host:
            error = f"TimeoutError: no result in {limit:.0f} s; trial_timeout sets the limit"
            return JobResult(status="failed", error=error, seconds=limit, host=ray.get(host[0]))

        def end_process() -> None:
            ray.get(self._shelf.keep.remote(key, socket.gethostname(), 0))
            os._exit(1)

        watchdog = threading.Timer(limit, end_process)
        watchdog.daemon = True
        watchdog.start()
        try:
            return next(reports)
        finally:
            watchdog.cancel()

    def save_checkpoint(self, checkpoint_dir: str) -> None:
        """Checkpoints are kept in the sweep folder, where a new Tuner finds them too."""
