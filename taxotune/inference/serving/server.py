"""Listening until told to stop."""

import signal
import socket
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any

import uvicorn

from taxotune.errors import InputError
from taxotune.inference.predictor import Predictor
from taxotune.inference.serving.app import app_for
from taxotune.inference.serving.hosts import answering_only, is_loopback

# Longer than the minute for which load balancers keep a connection: were the server to close it
# first, a request could be on its way.
_KEEP_ALIVE_SECONDS = 75
# Docker kills a process ten seconds after SIGTERM.
_SECONDS_TO_FINISH = 7


def serve(predictor: Predictor, host: str, port: int, allowed_hosts: Sequence[str]) -> None:
    app: Any = app_for(predictor)
    config = uvicorn.Config(
        app,
        log_config=None,
        access_log=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_SECONDS_TO_FINISH,
    )
    server = uvicorn.Server(config)
    with _listening(host, port, config.backlog) as listener, ExitStack() as stack:
        if allowed_hosts or is_loopback(listener.getsockname()[0]):
            config.app = answering_only(app, [host, *allowed_hosts])
        if threading.current_thread() is threading.main_thread():
            # uvicorn sends the signal again once it has finished, which would end the process
            # with a failure's status.
            earlier = signal.signal(signal.SIGTERM, server.handle_exit)
            stack.callback(signal.signal, signal.SIGTERM, earlier)
        shown = f"[{host}]" if ":" in host else host
        print(f"Serving on http://{shown}:{listener.getsockname()[1]}", flush=True)
        server.run([listener])


def _listening(host: str, port: int, backlog: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=backlog)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot listen on --host {host} --port {port}: {error}. Give another."
        ) from None
    # asyncio sets this only on sockets of its own. Without it each answer waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
