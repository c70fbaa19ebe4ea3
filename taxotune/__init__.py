"""Hyperparameter search for text classifiers. Each command is a function here."""

from typing import TYPE_CHECKING

from taxotune.errors import InputError, Note, SweepError, WorseModel
from taxotune.lazy import exported_lazily

if TYPE_CHECKING:
    from taxotune.analysis.status import Status
    from taxotune.api.benchmarking import benchmark
    from taxotune.api.deploying import distill, export
    from taxotune.api.estimator import TaxotuneClassifier
    from taxotune.api.evaluating import compare, evaluate, score
    from taxotune.api.inspecting import inspect
    from taxotune.api.labelling import audit, suggest
    from taxotune.api.predicting import explain, load, predict
    from taxotune.api.results import SweepResult, best, percentile, report, status
    from taxotune.api.searching import fetch, resume, sweep, train
    from taxotune.api.serving import serve
    from taxotune.api.zero_shot import Labelling, label
    from taxotune.classifiers.plugins import Classifier
    from taxotune.experiment.experiment import Experiment
    from taxotune.inference.model import Model
    from taxotune.labelling.audit import Audit
    from taxotune.tuning.executors.ray_start import local_ray

# Imported on first use, so that `--help` is quick and predicting never loads Ray.
_MODULES = {
    "api.evaluating": ("compare", "evaluate", "score"),
    "api.estimator": ("TaxotuneClassifier",),
    "api.labelling": ("audit", "suggest"),
    "api.predicting": ("explain", "load", "predict"),
    "api.results": ("SweepResult", "best", "percentile", "report", "status"),
    "api.searching": ("fetch", "resume", "sweep", "train"),
    "api.serving": ("serve",),
    "api.zero_shot": ("Labelling", "label"),
    "api.deploying": ("distill", "export"),
    "api.inspecting": ("inspect",),
    "analysis.status": ("Status",),
    "labelling.audit": ("Audit",),
    "inference.model": ("Model",),
    "experiment.experiment": ("Experiment",),
    "api.benchmarking": ("benchmark",),
    "tuning.executors.ray_start": ("local_ray",),
    "analysis": (),
    "search_spaces": (),
    "trainables": (),
    "classifiers.plugins": ("Classifier",),
}

__all__ = [
    "Audit", "Classifier", "Experiment", "InputError", "Labelling", "Model", "Note", "Status",
    "SweepError", "SweepResult", "TaxotuneClassifier", "WorseModel", "audit", "benchmark", "best",
    "compare", "distill", "evaluate", "explain", "export", "fetch", "inspect", "label", "load",
    "local_ray", "percentile", "predict", "report", "resume", "score", "serve", "status", "suggest",
    "sweep", "train",
]  # fmt: skip


__getattr__ = exported_lazily(__name__, _MODULES)
