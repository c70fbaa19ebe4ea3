"""Keeping numeric libraries to the CPUs that the work was given."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_info, threadpool_limits


def usable_cpus() -> int:
    """Those that this job was given. `os.cpu_count` counts the whole machine's."""
    bound = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    # Some Slurm sites count a job's cores without binding it to them.
    return min(bound, int(os.environ.get("SLURM_CPUS_ON_NODE") or bound))


def allowed_threads() -> int:
    """As many as NumPy may use now."""
    allowed = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
    return min(allowed, default=usable_cpus())


@contextmanager
def limited_threads(count: int) -> Iterator[None]:
    """Enter this after the learner's class is imported: it reaches loaded libraries only."""
    with ExitStack() as stack:
        if torch := sys.modules.get("torch"):
            stack.callback(torch.set_num_threads, torch.get_num_threads())
            torch.set_num_threads(count)
        with threadpool_limits(count):
            yield
