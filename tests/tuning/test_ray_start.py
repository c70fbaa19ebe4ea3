"""How a private Ray behaves on its machine, and in the program that starts it."""

import logging
import os
import subprocess
import sys
import warnings

import psutil
import pytest
import toy

from taxotune.tuning.executors import ray_tune

PROGRAM = """
import os, sys
from taxotune.tuning.executors.ray_start import running_ray

with running_ray(None, 1):
    import ray

    class Actor:
        def niceness(self):
            return os.nice(0)

    actors = [ray.remote(Actor).remote()]
    print(ray.get(actors[0].niceness.remote()), flush=True)
    sys.stdin.readline()
    actors.append(ray.remote(Actor).remote())
    sys.stdin.readline()
"""


@pytest.mark.slow
def test_it_starts_under_a_long_tmpdir_at_our_niceness_and_a_kill_leaves_no_worker(tmp_path):
    (long := tmp_path / ("x" * 78)).mkdir()
    env = {k: v for k, v in os.environ.items() if k != "RAY_worker_niceness"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    program = psutil.Popen(
        [sys.executable, "-c", PROGRAM], env=env | {"TMPDIR": str(long)}, **pipes
    )
    children = []
    try:
        assert program.stdout.readline() == f"{os.nice(0)}\n"
        before = set(program.children(recursive=True))
        print(file=program.stdin, flush=True)

        def starting():
            new = set(program.children(recursive=True)) - before
            return [one for one in new if "default_worker.py" in " ".join(one.cmdline())]

        toy.wait_for(starting, 60)
        # Held there, it is the worker that a busy machine has not yet got round to.
        starting()[0].suspend()
        children = program.children(recursive=True)
        program.kill()
        toy.wait_for(lambda: not any(map(toy.is_alive, children)), seconds=20)
    finally:
        for process in filter(toy.is_alive, [program, *children]):
            process.kill()


def test_a_search_silences_ray_and_not_the_program_around_it(caplog):
    with pytest.warns(UserWarning, match="of the host"), ray_tune._quietly():
        logging.getLogger("host").warning("heard")
        warnings.warn("of the host", stacklevel=1)
        assert not logging.getLogger("ray.tune.tune").isEnabledFor(logging.ERROR)
    assert caplog.messages == ["heard"]
