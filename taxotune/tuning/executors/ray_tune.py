"""Runs a sweep's jobs as one Tune run on a Ray that is up, without Tune's own output."""

import logging
import os
import tempfile
import uuid
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

import ray
from ray import tune
from ray.util.annotations import RayDeprecationWarning
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from taxotune.errors import InputError
from taxotune.trainables.shared_cache import SharedCacheActor, shared_cache_bytes
from taxotune.trainables.tune_trainable import JobTrainable
from taxotune.tuning.driver import Driver
from taxotune.tuning.executors.hardware import Hardware
from taxotune.tuning.executors.ray_internals import running_tune
from taxotune.tuning.executors.searcher import PlannedSearcher, Watch, WorkerEvents

_TUNE_SETTINGS = {
    "TUNE_DISABLE_AUTO_CALLBACK_LOGGERS": "1",
    "TUNE_FORCE_TRIAL_CLEANUP_S": "1",
    # Snapshots take longer as trials add up, and nothing reads them.
    "TUNE_GLOBAL_CHECKPOINT_S": "1000000",
    # The planner limits the jobs. Those that wait are what makes a cluster grow.
    "TUNE_MAX_PENDING_TRIALS_PG": "1000",
    "RAY_AIR_NEW_OUTPUT": "0",
}


class RayTuneExecutor:
    def __init__(self, hardware: Hardware, callbacks: Sequence[Any] = ()) -> None:
        self._hardware = hardware
        self._callbacks = list(callbacks)
        self.threads = hardware.threads
        self.gpu = hardware.gpu

    def run(self, driver: Driver) -> None:
        name = f"taxotune-{uuid.uuid4().hex}"
        cache_actor = self._start_cache_actor(name, driver)
        searcher = PlannedSearcher(driver, self._hardware, name)
        try:
            _run_tuner(searcher, driver, self._callbacks)
            searcher.abandon()
        finally:
            ray.kill(cache_actor)
        if searcher.failure:
            raise searcher.failure

    def _start_cache_actor(self, name: str, driver: Driver) -> Any:
        # Beside this process, and not on a worker node that may vanish.
        here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
        capacity = shared_cache_bytes(driver.experiment.data, self._hardware.slots(1).on_cpus)
        actor: Any = ray.remote(SharedCacheActor)
        placed = actor.options(name=name, num_cpus=0, scheduling_strategy=here)
        return placed.remote([ray.put(driver.workload())], capacity)


def _run_tuner(searcher: PlannedSearcher, driver: Driver, callbacks: list[Any]) -> None:
    with tempfile.TemporaryDirectory(prefix="taxotune-") as scratch, _quietly(), running_tune():
        tune.Tuner(
            JobTrainable,
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=driver.asha,
                num_samples=-1,
                reuse_actors=True,
                trial_dirname_creator=_trial_name,
                trial_name_creator=_trial_name,
            ),
            run_config=tune.RunConfig(
                name="tune",
                storage_path=scratch,
                stop=Watch(searcher.should_stop),
                verbose=0,
                # A notebook would otherwise get Tune's own status table.
                progress_reporter=tune.CLIReporter(),
                callbacks=[WorkerEvents(searcher), *callbacks],
                checkpoint_config=tune.CheckpointConfig(checkpoint_at_end=False),
            ),
        ).fit()


def _trial_name(trial: Any) -> str:
    return trial.config["job"].name


@contextmanager
def _quietly() -> Iterator[None]:
    """Only Ray is silenced: the program that runs the sweep keeps its own logs and warnings."""
    logger = logging.getLogger("ray")
    previous = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        with patch.dict(os.environ, _TUNE_SETTINGS), warnings.catch_warnings():
            warnings.filterwarnings("ignore", module=r"(ray|optuna)\b")
            warnings.filterwarnings("ignore", category=RayDeprecationWarning)
            yield
    finally:
        logger.setLevel(previous)


def check_callbacks(callbacks: object) -> None:
    given = callbacks if isinstance(callbacks, list | tuple) else [None]
    if not all(isinstance(one, tune.Callback) for one in given):
        raise InputError("callbacks must be a list of ray.tune.Callback objects.")
