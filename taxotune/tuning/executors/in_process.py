"""Runs a sweep's jobs in this process, one at a time."""

from dataclasses import dataclass, field, replace

from taxotune.classifiers.texts import Cache
from taxotune.trainables.jobs import Job
from taxotune.trainables.worker import Worker
from taxotune.tuning.budget.schedule import Slots
from taxotune.tuning.driver import Driver


@dataclass
class InProcessExecutor:
    threads: int = 1
    gpu: bool = False
    cache: Cache = field(default_factory=Cache)

    def run(self, driver: Driver) -> None:
        worker = Worker(driver.workload(), self.cache)
        while not driver.should_stop():
            job = driver.next_job(Slots(on_cpus=1))
            if job is None:
                return
            _carry_out(job, worker, driver)


def _carry_out(job: Job, worker: Worker, driver: Driver) -> None:
    for result in worker.results(job):
        is_stopped = driver.asha.stops(job, result)
        if result.status != "running" or is_stopped:
            driver.reported(job, result, last=True)
            return
        driver.reported(job, result, last=False)
        if driver.should_stop():
            driver.reported(job, replace(result, status="interrupted", member=""), last=True)
            return
