"""A sweep in MLflow: one run with its settings, report and model, and a child for each trial."""

import os
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import asdict
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

from taxotune.analysis.results import Results
from taxotune.errors import InputError, Note
from taxotune.storage.folder import Folder
from taxotune.storage.records import Trial
from taxotune.storage.settings import SweepSettings

_EXPERIMENT = "taxotune"
# By default the client retries for minutes, during which the sweep would stand still.
_FEW_RETRIES = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1"}
_SHORT_WAITS = _FEW_RETRIES | {"MLFLOW_HTTP_REQUEST_TIMEOUT": "10"}


def check_installed(settings: SweepSettings) -> None:
    if "mlflow" in settings.loggers and not find_spec("mlflow"):
        raise InputError("loggers: mlflow is not installed. Run `pip install mlflow`.")


class MlflowLog:
    def __init__(self, settings: SweepSettings, name: str) -> None:
        self._is_off = False
        self._attempt(_SHORT_WAITS, self._start, settings, name)

    def trial_reported(self, trial: Trial) -> None:
        if trial.status == "running":
            return
        self._attempt(_SHORT_WAITS, self._log_trial, trial)

    def sweep_ended(self, results: Results) -> None:
        # A large model takes its time, and no trial is waiting any more.
        self._attempt(_FEW_RETRIES, self._log_results, results)

    def _attempt(self, patience: dict[str, str], step: Callable, *arguments: Any) -> None:
        """A log is worth less than the sweep, so after its first failure it is turned off."""
        if self._is_off:
            return
        unless_set = {name: os.environ.get(name, value) for name, value in patience.items()}
        try:
            with patch.dict(os.environ, unless_set):
                step(*arguments)
        # The client raises its own errors, and those of its HTTP library and of each store.
        except Exception as error:
            self._is_off = True
            cause = " ".join(str(error).split())[:300]
            warnings.warn(Note(f"MLflow failed, so nothing more is logged: {cause}"), stacklevel=1)

    def _start(self, settings: SweepSettings, name: str) -> None:
        # MLflow reads this as it is imported.
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
        import mlflow

        self._client = mlflow.MlflowClient()
        self._metric = settings.metric.replace("@", "_at_").rpartition(":")[2]
        experiment = os.environ.get("MLFLOW_EXPERIMENT_NAME") or _EXPERIMENT
        known = self._client.get_experiment_by_name(experiment)
        self._experiment = (
            known.experiment_id if known else self._client.create_experiment(experiment)
        )
        usual = asdict(SweepSettings())
        given = {name: value for name, value in asdict(settings).items() if value != usual[name]}
        self._run = self._new_run(name, given | {"metric": settings.metric}, {})

    def _log_trial(self, trial: Trial) -> None:
        tags = {"mlflow.parentRunId": self._run, "status": trial.status}
        params = {"family": trial.family} | trial.params
        run = self._new_run(f"{trial.family}-{trial.trial}", params, tags)
        self._log(run, {self._metric: trial.curve, "seconds": [trial.seconds]})
        self._client.set_terminated(run, "FAILED" if trial.status == "failed" else "FINISHED")

    def _log_results(self, results: Results) -> None:
        import mlflow.pyfunc

        client = self._client
        sweep = results.sweep
        client.log_text(self._run, sweep.report_page(), "report.html")
        if shipped := results.shipped:
            scores = {"validation": shipped.score, "test": shipped.test_score}
            self._log(self._run, {f"{k}_{self._metric}": [s.value] for k, s in scores.items() if s})
            client.set_tag(self._run, "winner", results.winner)
            with tempfile.TemporaryDirectory() as scratch:
                # The sweep may be in object storage, and MLflow takes a model from disk.
                for name in sweep.shipped_model.sizes():
                    Folder.at(scratch).write(f"data/{name}", sweep.shipped_model.read(name))
                mlflow.pyfunc.save_model(
                    f"{scratch}/model",
                    loader_module="taxotune.api.mlflow_model",
                    data_path=f"{scratch}/data",
                    # Naming taxotune here would have MLflow install a stranger's package.
                    pip_requirements=[],
                    signature=_signature(),
                )
                client.log_artifacts(self._run, f"{scratch}/model", "model")
        client.set_terminated(
            self._run, "FINISHED" if results.progress.state == "finished" else "KILLED"
        )

    def _new_run(self, name: str, params: dict[str, Any], tags: dict[str, str]) -> str:
        from mlflow.entities import Param

        run = self._client.create_run(self._experiment, tags=tags, run_name=name).info.run_id
        self._client.log_batch(run, params=[Param(key, str(one)) for key, one in params.items()])
        return run

    def _log(self, run: str, series: dict[str, list[float]]) -> None:
        from mlflow.entities import Metric

        now = int(1000 * time.time())
        points = [(name, *point) for name, values in series.items() for point in enumerate(values)]
        self._client.log_batch(run, [Metric(name, x, now, step) for name, step, x in points])


def _signature() -> Any:
    """Without one, MLflow drops a request's `params`. The inputs are left open."""
    from mlflow.models import ModelSignature
    from mlflow.types import ParamSchema, ParamSpec

    options = [ParamSpec("top_k", "long", 0), ParamSpec("precision", "double", 0.0)]
    return ModelSignature(params=ParamSchema(options))
