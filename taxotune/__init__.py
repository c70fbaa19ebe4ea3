"""Hyperparameter search for text classifiers. The names here are the whole Python API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from taxotune.errors import InputError, SweepError

if TYPE_CHECKING:
    from taxotune.api.models import Model, evaluate, explain, load, predict
    from taxotune.api.results import SweepResult, best, percentile, report, status
    from taxotune.api.searching import resume, sweep, train
    from taxotune.api.sources import inspect, score

# Imported on first use, so that `--help` is quick and predicting never loads Ray.
_MODULES = {
    "models": ("Model", "evaluate", "explain", "load", "predict"),
    "results": ("SweepResult", "best", "percentile", "report", "status"),
    "searching": ("resume", "sweep", "train"),
    "sources": ("inspect", "score"),
}

__all__ = [
    "InputError", "Model", "SweepError", "SweepResult", "best", "evaluate", "explain", "inspect",
    "load", "percentile", "predict", "report", "resume", "score", "status", "sweep", "train",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"taxotune.api.{module}"), name)
    raise AttributeError(f"module 'taxotune' has no attribute {name!r}")
