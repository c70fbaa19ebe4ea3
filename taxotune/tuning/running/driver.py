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

from taxotune.analysis.standings import Status, status_of
from taxotune.search_spaces.encoders import Encoder
from taxotune.search_spaces.ranges import Choice
from taxotune.search_spaces.space import Space
from taxotune.search_spaces.sparse import UNTUNED
from taxotune.store.records import BASELINE, Progress, Trial
from taxotune.store.sweep_folder import SweepFolder
from taxotune.trainables.families import family_named
from taxotune.tuning.jobs import Workload
from taxotune.tuning.ledger import Ledger
from taxotune.tuning.planning.arm import Arm
from taxotune.tuning.planning.planner import Planner
from taxotune.tuning.planning.study import Study, studies_journal
from taxotune.tuning.preparation import context_of, profile_of, spaces_of
from taxotune.tuning.running.hardware import Hardware
from taxotune.tuning.running.searcher import PlannedSearcher
from taxotune.tuning.running.shelf import Shelf
from taxotune.tuning.running.tuner import run_tuner

_SECONDS_BETWEEN_UPDATES = 0.5
_SECONDS_BETWEEN_SAVES = 3.0
_ENSEMBLE_SECONDS_PER_SCORE = 1e-6


class Search:
    def __init__(
        self,
        sweep: SweepFolder,
        hardware: Hardware,
        progress: Progress,
        clock: Callable[[], float],
        watch: Callable[[Status], None],
    ) -> None:
        self.sweep, self.hardware, self.progress = sweep, hardware, progress
        self.clock, self.watch, self.settings = clock, watch, hardware.settings
        self.encoders = [Encoder(**encoder) for encoder in sweep.description["encoders"]]
        self.profile = profile_of(
            sweep.data,
            self.encoders,
            gpu=hardware.gpu,
            threads=hardware.threads,
            word_vectors=self.settings.word_vectors,
        )
        self.spaces = spaces_of(self.settings, self.profile)
        sweep.put_ranges({name: space.described() for name, space in self.spaces.items()})
        self._updated = self._saved = -math.inf
        trials = sweep.trials()
        self.planner = Planner(
            arms=self._arms(trials),
            clock=clock,
            deadline=_search_deadline(progress, self._ensemble_seconds()),
            trials=progress.trials,
            validation_rows=len(sweep.data.split.validation_rows()),
            test_rows=len(sweep.data.test_rows),
            asked_for=frozenset(self.settings.named),
            note=progress.notes.append,
        )
        if hardware.gpu and "GPU" not in ray.cluster_resources():
            progress.notes.append(
                "Trials with an encoder wait for a GPU worker; --gpus 0 runs them on CPUs."
            )
        self.ledger = Ledger(sweep, self.planner, trials)

    def run(self) -> bool:
        """Search until the limits are reached; false if a signal cut it short."""
        name = f"taxotune-{uuid.uuid4().hex}"
        shelf = self._open_shelf(name)
        searcher = PlannedSearcher(self.ledger, self.hardware, name)
        earlier = [trial for trial in self.ledger.trials.values() if trial.counts]
        with _stop_signals() as signalled:

            def should_stop() -> bool:
                with searcher.keeping_failure():
                    self._update()
                late = self.clock() > self.planner.deadline and self.sweep.shipment() is not None
                return signalled.is_set() or late or searcher.failure is not None

            try:
                run_tuner(searcher, earlier, should_stop, self.settings.loggers, self.sweep.logs)
                searcher.abandon()
            finally:
                ray.kill(shelf)
        if searcher.failure:
            raise searcher.failure
        self._update(force=True)
        journal = studies_journal(self.spaces, list(self.ledger.trials.values()))
        self.sweep.put_results({"studies.log": journal})
        return not signalled.is_set()

    def _ensemble_seconds(self) -> float:
        cells = len(self.sweep.data.split.validation_rows()) * self.profile.labels
        scores = self.settings.ensemble * len(self.spaces) * cells
        return self.hardware.slowness * scores * _ENSEMBLE_SECONDS_PER_SCORE

    def _arms(self, trials: list[Trial]) -> dict[str, Arm]:
        untuned = Space({name: Choice((value,)) for name, value in UNTUNED.items()}, UNTUNED)
        arms, slowness, finals = {}, self.hardware.slowness, self.sweep.finals()
        paid: set[str] = set()
        for index, (name, space) in enumerate({BASELINE: untuned, **self.spaces}.items()):
            learner = "svm" if name == BASELINE else self.settings.system(name).family
            family = family_named(learner)
            # The same seed after a resume would propose the same configs again.
            seed = (self.settings.seed + 7919 * len(trials) + 104729 * index) % 2**32
            study = Study(space, seed=seed, random_trials=2 if family.slow else 6)
            split = self.sweep.data.split
            arms[name] = Arm(
                name, learner, family, space, study, self.profile, split, slowness, paid
            )
            # A refit that had no time before gets another chance.
            arms[name].final = finals[name] if name in finals and finals[name].refitted else None
        for trial in sorted(trials, key=lambda trial: trial.ended):
            arm = arms[trial.family]
            if trial.status in ("running", "interrupted"):
                arm.to_rerun.append(trial)
                arm.study.take(trial.params)
            else:
                arm.remember(trial)
        return arms

    def _open_shelf(self, name: str) -> Any:
        workload = Workload(
            folder=self.sweep.folder,
            data=self.sweep.data,
            metric=self.settings.metric,
            context=context_of(self.settings, self.sweep.data, self.encoders),
            threads=self.hardware.threads,
            checkpoint_every=self.settings.checkpoint_every,
            trial_timeout=self.settings.trial_timeout,
            deadline=time.time() + self.planner.deadline - self.clock(),
        )
        # Beside this process, and not on a worker node that may vanish.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        actor: Any = ray.remote(Shelf)
        return actor.options(name=name, num_cpus=0, scheduling_strategy=here).remote(
            [ray.put(workload)]
        )

    def _update(self, *, force: bool = False) -> None:
        now = self.clock()
        if force or now - self._updated >= _SECONDS_BETWEEN_UPDATES:
            self._updated, self.progress = now, replace(self.progress, elapsed=now)
            finishing = [j.family for j, _ in self.planner.running.values() if j.kind == "final"]
            trials = list(self.ledger.trials.values())
            self.watch(status_of(trials, self.progress, self.settings.metric, finishing))
        if force or now - self._saved >= _SECONDS_BETWEEN_SAVES:
            self._saved = now
            self.sweep.put_progress(self.progress)


def _search_deadline(progress: Progress, ensemble_seconds: float) -> float:
    """Stopping Ray, choosing the ensemble and writing the report come out of the budget too."""
    if progress.budget is None:
        return math.inf
    this_run = max(0, progress.budget - progress.elapsed)
    return progress.budget - min(0.3 * this_run, min(10 + 0.015 * this_run, 60) + ensemble_seconds)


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
