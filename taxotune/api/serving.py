"""Serving a model."""

from taxotune.models.predictor import Predictor
from taxotune.models.serving import server
from taxotune.store.folder import Folder, Location


def serve(model: Location, *, host: str = "127.0.0.1", port: int = 8000) -> None:
    """Answer HTTP requests until SIGTERM or Ctrl-C. Port 0 takes any that is free."""
    server.serve(Predictor.load(Folder.at(model)), host, port)
