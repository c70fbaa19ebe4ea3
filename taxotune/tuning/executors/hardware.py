"""What a sweep has to work with."""

import os
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import yaml
from threadpoolctl import threadpool_limits

from taxotune.classifiers.devices import chosen_device
from taxotune.errors import InputError
from taxotune.storage.settings import SweepSettings
from taxotune.tuning.budget.schedule import Slots
from taxotune.tuning.executors.ray_internals import cards_on_this_node

_REFERENCE_GFLOPS = 80
_SECONDS_FOR_A_PROBE = 60


def planned_gpus(settings: SweepSettings) -> int | None:
    """GPU workers may have yet to start. On a `ray up` head, its config says how many can."""
    if chosen_device() == "cpu":
        return 0
    config = Path.home() / "ray_bootstrap_config.yaml"
    if settings.gpus is not None or not settings.address or not config.exists():
        return settings.gpus
    return _gpus_in_cluster_config(config) or None


@cache
def _gpus_in_cluster_config(path: Path) -> int:
    config = yaml.safe_load(path.read_bytes())
    kinds = config["available_node_types"]
    cards = {name: int(kind["resources"].get("GPU", 0)) for name, kind in kinds.items()}
    workers = [cards[name] for name in kinds for _ in range(kinds[name].get("max_workers", 0))]
    allowed = sorted(workers, reverse=True)[: config.get("max_workers")]
    return cards[config["head_node_type"]] + sum(allowed)


def expects_gpu(settings: SweepSettings) -> bool:
    """Asked before Ray starts, to choose the default encoders."""
    planned = planned_gpus(settings)
    if planned == 0 or (planned and settings.address):
        return planned > 0
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and cards_on_this_node() > 0 and _torch_has_a_card()


@cache
def _torch_has_a_card() -> bool:
    """In a process of its own, so that this one holds neither torch nor the card's memory."""
    probe = "from taxotune.classifiers.devices import cuda_fault; exit(bool(cuda_fault()))"
    return not subprocess.run([sys.executable, "-P", "-c", probe], capture_output=True).returncode


def _gpus_are_usable(settings: SweepSettings) -> bool:
    """Ray also counts Apple's GPU, and cards for which this torch or its driver is not built."""
    import ray

    if settings.address and planned_gpus(settings):
        # Those workers may have yet to start. One that cannot use its card says so then.
        return True
    if len(ray.nodes()) == 1:
        return _torch_has_a_card()
    answer = ray.remote(num_gpus=0.01, num_cpus=0)(lambda: _torch_has_a_card()).remote()
    return not ray.wait([answer], timeout=_SECONDS_FOR_A_PROBE)[0] or ray.get(answer)


def _gpus(settings: SweepSettings, present: dict[str, float]) -> int:
    planned = planned_gpus(settings)
    found = int(present.get("GPU", 0))
    return found if planned is None else planned if settings.address else min(planned, found)


def machine_time_factor() -> float:
    """How many times slower than the reference core this one multiplies matrices.

    Ask before Ray starts: its processes keep every core busy for the first seconds.
    """
    matrix = np.ones((512, 512), dtype=np.float32)
    times = []
    with threadpool_limits(1):
        began = time.monotonic()
        for _ in range(60):
            started = time.thread_time()
            np.matmul(matrix, matrix)
            times.append(time.thread_time() - started)
        # On a busy machine, a process also waits for its turn.
        crowding = max(1, (time.monotonic() - began) / sum(times))
    return float(np.clip(crowding * min(times) * _REFERENCE_GFLOPS * 1e9 / (2 * 512**3), 0.8, 10))


@dataclass(frozen=True)
class Hardware:
    settings: SweepSettings
    threads: int
    """CPUs for each trial: the same for all, so that any actor can take any CPU job."""
    gpu: bool

    @classmethod
    def of_running_ray(cls, settings: SweepSettings, note: Callable[[str], None]) -> "Hardware":
        import ray

        largest_node = max(node["Resources"].get("CPU", 0) for node in ray.nodes())
        # Each worker holds its own torch, so on a large machine fewer and wider ones do better.
        threads = min(
            settings.cpus_per_trial or (2 if largest_node > 4 else 1), max(1, int(largest_node))
        )
        gpu = _gpus(settings, ray.cluster_resources()) > 0
        if gpu and not _gpus_are_usable(settings):
            gpu = False
            note("Ray finds a GPU that torch cannot use through CUDA, so all trials run on CPUs.")
        if not gpu and chosen_device() == "cuda":
            raise InputError(
                "--device cuda: Ray has no GPU that torch can use. For GPU workers that have yet "
                "to start, give --gpus N. To run on CPUs, leave --device out."
            )
        if gpu and "GPU" not in ray.cluster_resources():
            note("Trials with an encoder wait for a GPU worker; --gpus 0 runs them on CPUs.")
        return cls(settings, threads, gpu)

    def slots(self, trials_a_card: int) -> Slots:
        """Asked often: nodes come and go."""
        import ray

        present = ray.cluster_resources()
        on_gpus = max(1, _gpus(self.settings, present)) * trials_a_card if self.gpu else 0
        # GPU jobs ask for no CPU, so that sparse trials cannot lock them out. On one machine, each
        # is left a CPU; on a cluster there is no saying which node's CPU would be left.
        cpus = self.settings.cpus or present.get("CPU", 0) - (
            0 if self.settings.address else on_gpus
        )
        return Slots(max(1, int(cpus // self.threads)), on_gpus)

    def cards_held(self) -> int:
        """Those that are up and that the sweep may use."""
        import ray

        if not self.gpu:
            return 0
        present = ray.cluster_resources()
        return min(_gpus(self.settings, present), int(present.get("GPU", 0)))

    def resources(self, trials_a_card: int, *, on_gpu: bool) -> dict[str, float]:
        # Rounded down to Ray's precision, so that the shares of one card add up to at most 1.
        share = 10_000 // trials_a_card / 10_000
        return {"GPU": share} if on_gpu else {"CPU": self.threads}
