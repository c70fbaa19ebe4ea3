"""The one place that starts Ray. A local Ray binds and connects to loopback only."""

import logging
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from subprocess import DEVNULL, PIPE
from unittest.mock import patch

import psutil

from taxotune.classifiers.threads import usable_cpus
from taxotune.errors import InputError, SweepError
from taxotune.tuning.executors import ray_internals

_NO_USAGE_REPORTS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # A head sends one report even when they are off; this sends it to a closed local port.
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
}
# Without this Ray finds its address by way of a public one, and opens its ports on the LAN.
_LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
# Ray would try an address at which nothing answers 20 times, for minutes in all.
_FEW_TRIES_TO_JOIN = {"RAY_gcs_server_port_wait_time_s": "2"}
# Ray's sockets lie 68 bytes below its temporary folder, and a socket's path may have 103.
_LONGEST_TEMPORARY_FOLDER = 35
# psutil checks a process's start time before it kills, so a reused number is safe.
_GUARD = """
import contextlib, psutil, sys
socket, *pids = sys.argv[1:]
known = [psutil.Process(int(pid)) for pid in pids if psutil.pid_exists(int(pid))]
sys.stdin.read()
def kill(processes):
    for process in processes:
        with contextlib.suppress(psutil.Error):
            process.kill()
kill(known)
everyone = psutil.process_iter(["cmdline"])
kill(one for one in everyone if f"--raylet-name={socket}" in (one.info["cmdline"] or []))
"""


# Ray gives its node 30 seconds to come up, which a busy machine can miss.
_ATTEMPTS = 3


@contextmanager
def running_ray(address: str | None, cpus: int | None = None) -> Iterator[None]:
    """Join the cluster at `address`, or start a private Ray on `cpus` that ends with the block.

    A Ray that the calling program has started is used as it is, and left running.
    """
    with patch.dict(
        os.environ, _NO_USAGE_REPORTS | (_FEW_TRIES_TO_JOIN if address else _local_settings())
    ):
        import ray

        if ray.is_initialized():
            yield
            return
        with ExitStack() as stack:
            stack.enter_context(ray_internals.on_loopback(address is None))
            earlier = set(psutil.Process().children(recursive=True))
            try:
                with ray_internals.starting_ray():
                    _connect(address, cpus)
                if address is None:
                    started = set(psutil.Process().children(recursive=True)) - earlier
                    stack.enter_context(_guard(started, ray_internals.raylet_socket()))
                yield
            finally:
                ray.shutdown()


def local_ray(cpus: int | None = None) -> AbstractContextManager[None]:
    """A Ray of your own for the `with` block, which binds and connects to loopback only."""
    return running_ray(None, cpus)


def _local_settings() -> dict[str, str]:
    # At Ray's own niceness of 15, any other process would take nearly all of a worker's core.
    niceness = os.environ.get("RAY_worker_niceness", str(os.nice(0)))  # noqa: SIM112
    settings = _LOOPBACK_ONLY | {"RAY_worker_niceness": niceness}
    temporary = os.environ.get("RAY_TMPDIR", os.environ.get("TMPDIR", ""))
    if len(os.fsencode(temporary)) > _LONGEST_TEMPORARY_FOLDER:
        settings["RAY_TMPDIR"] = "/tmp"
    return settings


def _guard(processes: set[psutil.Process], socket: str) -> subprocess.Popen[bytes]:
    """Ends this Ray when its input closes, as it does even after a SIGKILL of this process.

    Ray's two agents would otherwise spend a minute trying to report the death of `processes`.
    A worker that is still starting would spend half a minute trying to reach `socket`, whose
    path belongs to this Ray alone.
    """
    pids = [str(process.pid) for process in processes]
    command = [sys.executable, "-P", "-c", _GUARD, socket, *pids]
    return subprocess.Popen(command, stdin=PIPE, stderr=DEVNULL, start_new_session=True)


@contextmanager
def _without_stderr() -> Iterator[None]:
    """Ray's native code reports its first authentication token there, past Python's logging."""
    original = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)


@_without_stderr()
def _connect(address: str | None, cpus: int | None) -> None:
    import ray

    if address is None:
        _start_locally(cpus)
        return
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.CRITICAL)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise InputError(_why_not_joined(address, error)) from error


def _why_not_joined(address: str, error: Exception) -> str:
    from ray.exceptions import AuthenticationError

    cause = " ".join(str(error).split())[:400]
    if isinstance(error, AuthenticationError) or "token" in cause.lower():
        return (
            f"The Ray cluster at --address {address} wants its token. Set RAY_AUTH_MODE=token, "
            "and RAY_AUTH_TOKEN to the cluster's, which is in ~/.ray/auth_token on its head."
        )
    if "version mismatch" in cause.lower():
        return f"{cause} Run the sweep with the cluster's own versions of Ray and Python."
    if isinstance(error, ConnectionError):
        return (
            f"No Ray cluster answers at --address {address}. "
            "Start one with `ray up`, or leave --address out to run on this machine."
        )
    return f"The Ray cluster at --address {address} cannot be joined: {cause}"


def _start_locally(cpus: int | None) -> None:
    import ray

    if cpus is None and usable_cpus() < (os.cpu_count() or 1):
        # Ray heeds a container's limit, but not the cores that a batch system has given.
        cpus = usable_cpus()
    for attempts_left in reversed(range(_ATTEMPTS)):
        earlier = set(psutil.Process().children())
        try:
            ray.init(
                "local",
                num_cpus=cpus,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.CRITICAL,
            )
            return
        # Ray raises a bare Exception when its node is late.
        except Exception as error:
            ray.shutdown()
            _end_processes_of_ray(set(psutil.Process().children()) - earlier)
            if not attempts_left or "timed out" not in str(error).lower():
                raise SweepError(
                    f"Ray did not start ({' '.join(str(error).split())[:300]}). If the machine is "
                    "busy, wait and run the same command again."
                ) from error


def _end_processes_of_ray(started: set[psutil.Process]) -> None:
    """A Ray that never came up has no node that `ray.shutdown` could stop."""
    import ray

    for process in started:
        with suppress(psutil.Error):
            # Another thread of the calling program may have started a process too.
            if os.path.dirname(ray.__file__) in " ".join(process.cmdline()):
                for one in [*process.children(recursive=True), process]:
                    one.kill()
