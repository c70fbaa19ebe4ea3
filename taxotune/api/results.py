"""Reading a sweep's results. Nothing here trains, or loads Ray or torch."""

import math
from typing import TYPE_CHECKING, Any

from taxotune.analysis.configs import config_of, config_of_trial
from taxotune.analysis.family_models import as_trained, ready_models
from taxotune.analysis.status import Status, status_of
from taxotune.api.outputs import checked_kind, claimed_output
from taxotune.errors import InputError, unknown_name, without_keys
from taxotune.storage.folder import Folder, Location, folder_and_name
from taxotune.storage.model_folder import MANIFEST, read_manifest
from taxotune.storage.settings import parse_duration, parse_size
from taxotune.storage.sweep_folder import SweepFolder

if TYPE_CHECKING:
    import pandas as pd

    from taxotune.analysis.results import Results
    from taxotune.analysis.training_texts import Sources
    from taxotune.datasets.reading import Source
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
        from taxotune.analysis.report.models_view import readable_leaderboard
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


def report(
    folder: Location,
    data: "Source | None" = None,
    out: Location | None = None,
    *,
    trained_on: "Sources" = None,
    force: bool = False,
    **options: Any,
) -> SweepResult | str:
    """Write a sweep's tables and report anew, from what is stored.

    For a model, write a report to `out` and return its name. Its errors are those on `data`, a
    labelled file, without the rows that it trained on, as for `evaluate`.
    """
    from taxotune.analysis.report.of_model import model_page
    from taxotune.analysis.report.writing import write_report
    from taxotune.analysis.results import Results

    if Folder.at(folder).has(MANIFEST):
        parent, name = folder_and_name(str(Folder.at(folder)))
        out = out or str(parent / f"{name}-report.html")
        checked_kind(out, (".html",))
        with claimed_output("report", out, folder, [data], options, force=force) as file:
            assert file is not None
            file.write([model_page(folder, data, trained_on, options).html()])
        return without_keys(out)
    sweep = SweepFolder.open(folder)
    if any(one is not None for one in (data, out, trained_on, *options.values())):
        raise InputError(
            f"{folder} is a sweep, whose report has its own rows and place. For one on other "
            f"rows, give its model, {sweep.shipped_model}."
        )
    results = Results(sweep)
    write_report(results)
    return SweepResult(results)


def percentile(folder: Location) -> dict[str, Any]:
    """The attention percentile `n` with its `criterion` and `curve`, `m`, and the `methods`."""
    from taxotune.experiment.percentile import stored_or_measured

    found = stored_or_measured(SweepFolder.open(folder))
    return {key: value for key, value in found.items() if key != "examples"}
