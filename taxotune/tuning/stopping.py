"""Turning the signals of a user or a batch system into an orderly stop."""

import os
import signal
import socket
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Slurm and Kubernetes kill a job 30 seconds after they have asked it to stop.
_SECONDS_TO_STOP = 17.0
_INTERRUPTED = 130
_OF_BATCH_SYSTEMS = [signal.SIGTERM, *([signal.SIGUSR1] if sys.platform != "win32" else [])]


@contextmanager
def stop_signals() -> Iterator[threading.Event]:
    """The event is set by the first Ctrl-C, SIGTERM or SIGUSR1. A second Ctrl-C acts at once."""
    signalled = threading.Event()
    if threading.current_thread() is not threading.main_thread():
        yield signalled
        return

    def stop(*_: object) -> None:
        signalled.set()
        signal.signal(signal.SIGINT, signal.default_int_handler)

    previous = {one: signal.signal(one, stop) for one in (signal.SIGINT, *_OF_BATCH_SYSTEMS)}
    try:
        with _ending_in_time():
            yield signalled
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler or signal.SIG_DFL)


@contextmanager
def _ending_in_time() -> Iterator[None]:
    """A signal to a whole job ends Ray too, and a call to Ray then hangs for a minute.

    No handler runs during such a call, so a thread learns of the signal through a socket. To end
    the process is safe, since a sweep's records are whole at every moment.
    """
    ended = threading.Event()
    signals, wakeup = socket.socketpair()
    wakeup.setblocking(False)

    def watch() -> None:
        while number := signals.recv(1):
            if number[0] in _OF_BATCH_SYSTEMS and not ended.wait(_SECONDS_TO_STOP):
                os.write(2, b"An orderly stop took too long. A sweep can still be resumed.\n")
                os._exit(_INTERRUPTED)

    watcher = threading.Thread(target=watch, daemon=True)
    with signals, wakeup:
        previous = signal.set_wakeup_fd(wakeup.fileno(), warn_on_full_buffer=False)
        watcher.start()
        try:
            yield
        finally:
            signal.set_wakeup_fd(previous)
            ended.set()
            wakeup.shutdown(socket.SHUT_WR)
            watcher.join()
