"""Hyperparameter search for text classifiers. Each command is a function here."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from taxotune.errors import InputError, Note, SweepError, WorseModel, naming_missing_packages

if TYPE_CHECKING:
    from taxotune.analysis.status import Status
    from taxotune.api.deploying import distill, export
    from taxotune.api.estimator import TaxotuneClassifier
    from taxotune.api.evaluating import compare, evaluate, score
    from taxotune.api.inspecting import inspect
    from taxotune.api.labelling import audit, suggest
    from taxotune.api.predicting import explain, load, predict
    from taxotune.api.results import SweepResult, best, percentile, report, status
    from taxotune.api.searching import resume, sweep, train
    from taxotune.api.serving import serve
    from taxotune.classifiers.plugins import Classifier
    from taxotune.inference.model import Model
    from taxotune.labelling.audit import Audit

# Imported on first use, so that `--help` is quick and predicting never loads Ray.
_MODULES = {
    "api.evaluating": ("compare", "evaluate", "score"),
    "api.estimator": ("TaxotuneClassifier",),
    "api.labelling": ("audit", "suggest"),
    "api.predicting": ("explain", "load", "predict"),
    "api.results": ("SweepResult", "best", "percentile", "report", "status"),
    "api.searching": ("resume", "sweep", "train"),
    "api.serving": ("serve",),
    "api.deploying": ("distill", "export"),
    "api.inspecting": ("inspect",),
    "analysis.status": ("Status",),
    "labelling.audit": ("Audit",),
    "inference.model": ("Model",),
    "classifiers.plugins": ("Classifier",),
}

__all__ = [
    "Audit", "Classifier", "InputError", "Model", "Note", "Status", "SweepError", "SweepResult",
    "TaxotuneClassifier", "WorseModel", "audit", "best", "compare", "distill", "evaluate",
    "explain", "export", "inspect", "load", "percentile", "predict", "report", "resume", "score",
    "serve", "status", "suggest", "sweep", "train",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            with naming_missing_packages():
                return getattr(import_module(f"taxotune.{module}"), name)
    raise AttributeError(f"module 'taxotune' has no attribute {name!r}")
