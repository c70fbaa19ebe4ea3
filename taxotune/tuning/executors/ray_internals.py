"""All that relies on Ray's private parts, which is why its version is capped."""

import os
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any
from unittest.mock import patch

# The planner has its next job within a second. An idle card may be all that keeps a node running.
_SECONDS_AN_IDLE_CARD_IS_KEPT = 3.0
_SECONDS_AN_IDLE_CPU_IS_KEPT = 60.0


def cards_on_this_node() -> int:
    from ray._private.accelerators import NvidiaGPUAcceleratorManager

    return NvidiaGPUAcceleratorManager.get_current_node_num_accelerators()


def raylet_socket() -> str:
    from ray._private import worker

    return worker.global_worker.node.raylet_socket_name


def on_loopback(is_local: bool) -> Any:
    """Ray reads its variable for this once, on import, which may have happened already."""
    from ray._private import ray_constants

    is_asked_for = os.environ.get("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER") == "0"
    return patch.object(ray_constants, "ENABLE_RAY_CLUSTER", not (is_local or is_asked_for))


@contextmanager
def starting_ray() -> Iterator[None]:
    from ray._private import node, ray_constants, services, utils

    with (
        # The API server asks the cloud metadata addresses which provider it runs on, even with
        # the dashboard and usage reports off, and no setting stops it.
        patch.object(node.Node, "start_api_server", lambda *_, **__: None),
        # A signal to the sweep's process group must leave Ray up until the sweep has stopped.
        patch.object(
            services, "ConsolePopen", partial(services.ConsolePopen, start_new_session=True)
        ),
        # Ray would take SIGTERM for itself, both in Python and in its native code.
        patch.object(utils, "set_sigterm_handler", lambda _: None),
        patch.object(ray_constants, "RAY_DISABLE_FAILURE_SIGNAL_HANDLER", True),
    ):
        yield


@contextmanager
def running_tune() -> Iterator[None]:
    from ray.tune.execution import tune_controller

    with (
        # Tune would take SIGUSR1 for itself, and return as if the search had ended.
        patch.object(import_module("ray.tune.tune"), "_setup_signal_catching", threading.Event),
        patch.object(tune_controller, "_ObjectCache", _patient_actor_cache),
    ):
        yield


def _patient_actor_cache(**options: Any) -> Any:
    """Tune ends an idle actor at once if a trial with other resources waits, as for a GPU."""
    from ray.tune.utils.object_cache import _ObjectCache

    class PatientCache(_ObjectCache):
        def cache_object(self, key: Any, obj: Any) -> bool:
            has_card = "GPU" in key.required_resources
            seconds = _SECONDS_AN_IDLE_CARD_IS_KEPT if has_card else _SECONDS_AN_IDLE_CPU_IS_KEPT
            expiries.setdefault(key, deque()).append(time.monotonic() + seconds)
            self.increase_max(key)
            return super().cache_object(key, obj)

        def flush_cached_objects(self, force_all: bool = False) -> Any:
            for key, own in expiries.items():
                while own and own[0] < time.monotonic():
                    own.popleft()
                    self.decrease_max(key)
            return super().flush_cached_objects(force_all)

    expiries: dict[Any, deque[float]] = {}
    return PatientCache(**options)
