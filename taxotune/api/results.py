"""Reading a sweep's results. Nothing here trains, or loads Ray or torch."""

import math
from typing import TYPE_CHECKING, Any

from taxotune.analysis.configs import config_of, config_of_trial
from taxotune.analysis.family_models import as_trained, ready_models
from taxotune.analysis.status import Status, status_of
from taxotune.errors import InputError, unknown_name
from taxotune.storage.folder import Location
from taxotune.storage.model_folder import read_manifest
from taxotune.storage.settings import parse_duration, parse_size
from taxotune.storage.sweep_folder import SweepFolder

if TYPE_CHECKING:
    import pandas as pd

    from taxotune.analysis.results import Results
    from taxotune.inference.model import Model


class SweepResult:
    """What `sweep`, `resume` and `report` return. Printing it gives the verdict."""

    def __init__(self, results: "Results") -> None:
        self._results = results

    @property
    def folder(self) -> str:
        return str(self._results.sweep.folder)

    @property
    def tables(self) -> "dict[str, pd.DataFrame]":
        """The tables of `DIR/tables`, by name."""
        return self._results.tables

    @property
    def leaderboard(self) -> "pd.DataFrame":
        return self.tables["leaderboard"]

    @property
    def trials(self) -> "pd.DataFrame":
        return self.tables["trials"]

    @property
    def model(self) -> "Model":
        """The model to ship, loaded anew."""
        from taxotune.api.predicting import load

        return load(str(self._results.sweep.shipped_model))

    def __repr__(self) -> str:
        results = self._results
        heading = [f"Winner: {results.winner}"] if results.shipped else []
        return "\n".join(heading + results.verdict())

    def _repr_html_(self) -> str:
        from taxotune.analysis.report.writing import readable_leaderboard
        from taxotune.inference.pages import render

        title, *lines = repr(self).splitlines()
        lines.append(f"The report is {self.folder}/report.html.")
        tables = [readable_leaderboard(self.leaderboard)] if self._results.shipped else []
        return render("notebook.html", title=title, lines=lines, tables=tables)


def status(folder: Location) -> Status:
    """Progress and leaders, also while the sweep runs."""
    sweep = SweepFolder.open(folder)
    return status_of(sweep.trials(), sweep.progress(), sweep.settings.metric)


def best(
    folder: Location,
    *,
    family: str | None = None,
    max_predict_time: str | float | None = None,
    max_size: str | int | None = None,
) -> str:
    """The shipped model's config, or a family's best, as YAML that `train` runs from anywhere.

    With a limit, it is that of the best single trial that keeps to it.
    """
    sweep = SweepFolder.open(folder)
    trials = sweep.trials()
    models = ready_models(sweep, trials)
    shipment = sweep.shipment()
    if not (models and shipment):
        raise InputError(f"No trial in {folder} has run to its end yet. See `taxotune status`.")
    if max_predict_time is not None or max_size is not None:
        from taxotune.analysis.by_trial import best_within

        seconds = math.inf if max_predict_time is None else parse_duration(max_predict_time)
        size = math.inf if max_size is None else parse_size(max_size)
        trial = best_within(sweep, seconds, size, family and family.casefold())
        if trial.family not in models or models[trial.family][0].trial != trial.trial:
            return config_of_trial(sweep, trial)
        family = trial.family
    if family is None and len(shipment.families) > 1:
        manifest = as_trained(read_manifest(sweep.shipped_model), trials)
        return config_of(sweep, manifest, shipment.score, str(sweep.folder))
    name = shipment.families[0] if family is None else family.casefold()
    if name not in models:
        raise unknown_name("family, or one without a complete trial here:", family or name, models)
    trial, manifest = models[name]
    return config_of(sweep, manifest, trial.score, str(sweep.folder))


def report(folder: Location) -> SweepResult:
    """Write the tables and the report anew, from what is stored."""
    from taxotune.analysis.report.writing import write_report
    from taxotune.analysis.results import Results

    results = Results(SweepFolder.open(folder))
    write_report(results)
    return SweepResult(results)


def percentile(folder: Location) -> dict[str, Any]:
    """The attention percentile `n` with its `criterion` and `curve`, `m`, and the `methods`."""
    from taxotune.experiment.percentile import stored_or_measured

    found = stored_or_measured(SweepFolder.open(folder))
    return {key: value for key, value in found.items() if key != "examples"}
