"""What a sweep has to work with."""

import os
import time
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from taxotune.tuning.spec import Spec

_REFERENCE_GFLOPS = 80


def planned_gpus(spec: Spec) -> int | None:
    """GPUs to plan for even before they exist; `cluster.yaml` sets the variable on its head."""
    from_cluster = os.environ.get("TAXOTUNE_GPUS", "")
    return int(from_cluster) if spec.gpus is None and from_cluster.isdigit() else spec.gpus


def expects_gpu(spec: Spec) -> bool:
    """Asked before Ray starts, to choose the default encoders. Ray's own probe needs no torch."""
    from ray._private.accelerators import NvidiaGPUAcceleratorManager as cards

    if (planned := planned_gpus(spec)) is not None:
        return planned > 0
    hidden = os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1")
    return not hidden and cards.get_current_node_num_accelerators() > 0


def machine_slowness() -> float:
    """How many times slower than the reference core this one multiplies matrices."""
    matrix, times = np.ones((512, 512), dtype=np.float32), []
    with threadpool_limits(1):
        for _ in range(8):
            started = time.perf_counter()
            np.matmul(matrix, matrix)
            times.append(time.perf_counter() - started)
    return float(np.clip(min(times) * _REFERENCE_GFLOPS * 1e9 / (2 * 512**3), 0.8, 6))


@dataclass(frozen=True)
class Hardware:
    spec: Spec
    threads: int
    """CPUs for each trial: the same for all, so that any actor can take any CPU job."""
    gpu: bool

    @classmethod
    def of_running_ray(cls, spec: Spec) -> "Hardware":
        import ray

        largest_node = max(node["Resources"].get("CPU", 0) for node in ray.nodes())
        # Each worker holds its own torch, so on a large machine fewer and wider ones do better.
        threads = spec.cpus_per_trial or (2 if largest_node > 4 and spec.cpus != 1 else 1)
        planned = planned_gpus(spec)
        gpus = ray.cluster_resources().get("GPU", 0) if planned is None else planned
        return cls(spec, threads, gpus > 0)

    def slots(self) -> dict[bool, int]:
        """Jobs at once on GPUs (True) and on CPUs (False). Asked often: nodes come and go."""
        import ray

        present = ray.cluster_resources()
        gpus = planned_gpus(self.spec) or present.get("GPU", 0)
        on_gpus = max(1, int(gpus)) * self.spec.trials_per_gpu if self.gpu else 0
        # GPU jobs ask for no CPU, so that sparse trials cannot lock them out; each leaves one free.
        feeding = min(on_gpus, int(present.get("GPU", 0)) * self.spec.trials_per_gpu)
        cpus = self.spec.cpus or present.get("CPU", 0) - feeding
        return {True: on_gpus, False: max(1, int(cpus // self.threads))}

    def resources(self, *, on_gpu: bool) -> dict[str, float]:
        # Rounded down to Ray's precision, so that the shares of one card add up to at most 1.
        share = 10_000 // self.spec.trials_per_gpu / 10_000
        return {"GPU": share} if on_gpu else {"CPU": self.threads}
