"""One run of a sweep, new or resumed, on a Ray that is up."""

import math
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from taxotune.analysis.status import Status, status_of
from taxotune.storage.records import Progress
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.trainables.jobs import Workload
from taxotune.trainables.shared_cache import SharedCacheActor, shared_cache_bytes
from taxotune.tuning.executors.hardware import Hardware
from taxotune.tuning.executors.searcher import PlannedSearcher
from taxotune.tuning.executors.tuner import run_tuner
from taxotune.tuning.prepared import Prepared
from taxotune.tuning.recorder import SweepRecorder
from taxotune.tuning.sampler import studies_journal

_SECONDS_BETWEEN_UPDATES = 0.5
# The status is worked out from all trials, so with many it is updated less often.
_SHARE_FOR_UPDATES = 0.02
_SECONDS_BETWEEN_SAVES = 3.0


class Driver:
    def __init__(
        self,
        sweep: SweepFolder,
        prepared: Prepared,
        hardware: Hardware,
        progress: Progress,
        clock: Callable[[], float],
        watch: Callable[[Status], None],
    ) -> None:
        self.sweep, self.prepared, self.hardware = sweep, prepared, hardware
        self.progress, self.clock, self.watch = progress, clock, watch
        self._update_due = self._saved = -math.inf
        self.recorder = SweepRecorder(sweep, prepared, progress, clock, hardware.time_factor)

    def run(self) -> bool:
        """Search until the limits are reached; false if a signal cut it short."""
        name, recorder = f"taxotune-{uuid.uuid4().hex}", self.recorder
        shelf = self._open_shelf(name)
        searcher = PlannedSearcher(recorder, self.hardware, name)
        tensorboard = "tensorboard" in self.prepared.settings.loggers
        with _stop_signals() as signalled:

            def should_stop() -> bool:
                with searcher.keeping_failure():
                    self._update()
                return signalled.is_set() or self._is_late() or searcher.failure is not None

            try:
                run_tuner(searcher, should_stop, self.sweep.logs, tensorboard=tensorboard)
                searcher.abandon()
            finally:
                ray.kill(shelf)
        if searcher.failure:
            raise searcher.failure
        if not signalled.is_set():
            recorder.note(recorder.planner.ending())
        self._update(force=True)
        journal = studies_journal(self.prepared.spaces, list(recorder.trials.values()))
        self.sweep.put_results({"studies.log": journal})
        return not signalled.is_set()

    def _is_late(self) -> bool:
        """A sweep with no model goes on until it has one."""
        table = self.recorder.table
        finishing = all(job.kind != "trial" for job, _ in table.running.values())
        return table.left < -finishing * (table.ensemble_seconds or 0) and bool(table.ranked())

    def _open_shelf(self, name: str) -> Any:
        settings = self.prepared.settings
        workload = Workload(
            folder=self.sweep.folder,
            data=self.prepared.data,
            metric=settings.metric,
            context=self.prepared.context,
            threads=self.hardware.threads,
            checkpoint_every=settings.checkpoint_every,
            trial_timeout=settings.trial_timeout,
            deadline=time.time() + self.recorder.table.left,
        )
        # Beside this process, and not on a worker node that may vanish.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        actor: Any = ray.remote(SharedCacheActor)
        capacity = shared_cache_bytes(self.prepared.data, self.hardware.slots(1)[False])
        return actor.options(name=name, num_cpus=0, scheduling_strategy=here).remote(
            [ray.put(workload)], capacity
        )

    def _update(self, *, force: bool = False) -> None:
        now, recorder = self.clock(), self.recorder
        recorder.write_table(force=force)
        if force or now >= self._update_due:
            self.progress = replace(self.progress, elapsed=now)
            finishing = [j.family for j, _ in recorder.table.running.values() if j.kind != "trial"]
            trials, metric = list(recorder.trials.values()), self.prepared.settings.metric
            started, status = (
                time.thread_time(),
                status_of(trials, self.progress, metric, finishing),
            )
            pause = (time.thread_time() - started) / _SHARE_FOR_UPDATES
            self._update_due = now + max(_SECONDS_BETWEEN_UPDATES, pause)
            self.watch(status)
        if force or now - self._saved >= _SECONDS_BETWEEN_SAVES:
            self._saved = now
            self.sweep.put_progress(self.progress)


@contextmanager
def _stop_signals() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C or SIGTERM into an orderly stop. A second Ctrl-C acts at once."""
    signalled = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield signalled
        return

    def stop(*_: object) -> None:
        signalled.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    previous = {number: signal.signal(number, stop) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield signalled
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)
