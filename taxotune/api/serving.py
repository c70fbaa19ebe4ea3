"""Serving a model."""

from collections.abc import Sequence

from taxotune.inference.predictor import Predictor
from taxotune.inference.serving import server
from taxotune.storage.folder import Folder, Location


def serve(
    model: Location,
    *,
    host: str = "127.0.0.1",
    port: int = 8000,
    allow_host: str | Sequence[str] = (),
) -> None:
    """Answer HTTP requests until SIGTERM or Ctrl-C. Port 0 takes any that is free.

    On loopback it answers only requests to localhost, and to the names of `allow_host`.
    """
    names = [allow_host] if isinstance(allow_host, str) else allow_host
    server.serve(Predictor.load(Folder.at(model)), host, port, names)
