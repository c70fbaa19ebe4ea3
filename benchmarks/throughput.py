"""How many results a second a sweep takes in, on real Ray, from trials that only sleep.

Usage: python -m benchmarks.throughput OUT [SECONDS_ADDED_TO_EACH_STORAGE_REQUEST]

Ray is told of more CPUs than there are. Each family's first trial is real, so that it has a model.
Tune, Optuna, the planner and the records are those of any sweep.
"""

import random
import sys
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np

import taxotune
from taxotune.storage.disk import Disk
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.trainables.jobs import JobResult
from taxotune.trainables.tune_trainable import JobTrainable
from taxotune.trainables.worker import Worker
from taxotune.tuning.executors import tuner
from taxotune.tuning.executors.searcher import PlannedSearcher

WORKERS, NAP, BUDGET = 16, 0.04, 120
DATA = Path(__file__).parent.parent / "examples/pregnancy/train.csv"


class Sleeper(Worker):
    def reports(self, job):
        if job.kind != "trial" or job.to_beat < 0:
            yield from super().reports(job)
            return
        time.sleep(NAP)
        yield JobResult(status="complete", curve=[random.uniform(0, job.to_beat)], seconds=NAP)


class SleepingTrainable(JobTrainable):
    worker_class = Sleeper


def slowed(method, seconds):
    def call(*arguments):
        time.sleep(seconds)
        return method(*arguments)

    return call


def main(out, delay=0.0):
    ends, started = [], time.monotonic()
    complete = PlannedSearcher.on_trial_complete

    def noting(self, trial_id, result=None, error=False):
        complete(self, trial_id, result, error)
        results = len(result["report"].batch) if result else 0
        ends.append((time.monotonic(), time.thread_time(), results))

    with ExitStack() as stack:
        stack.enter_context(patch.object(tuner, "JobTrainable", SleepingTrainable))
        stack.enter_context(patch.object(PlannedSearcher, "on_trial_complete", noting))
        for name in ("has", "is_file", "sizes", "names", "read", "write", "remove"):
            stack.enter_context(patch.object(Disk, name, slowed(getattr(Disk, name), float(delay))))
        taxotune.sweep(
            DATA, out, label="category", families="svm,ridge,logistic,knn", budget=BUDGET,
            use_whole_budget=True, ensemble=False, cpus=WORKERS, cpus_per_trial=1,
        )  # fmt: skip
    wall, trials = time.monotonic() - started, SweepFolder.open(out).trials()
    # Starting so many processes on few cores takes a while, so the middle half is what counts.
    done = np.cumsum([results for *_, results in ends])
    first, last = np.searchsorted(done, [done[-1] / 4, 3 * done[-1] / 4])
    (seconds, cpu, _), results = np.subtract(ends[last], ends[first]), done[last] - done[first]
    print(f"{len(trials)} trials in {wall:.0f} s of a budget of {BUDGET}")
    print(f"{results / seconds:.0f} results a second, of {WORKERS / NAP:.0f} that workers offer")
    print(f"{results / (last - first):.0f} to a job; driver CPU {1000 * cpu / results:.2f} ms each")


if __name__ == "__main__":
    main(*sys.argv[1:])
