"""What `--from` takes from an earlier sweep: its settings, and its best configs."""

from dataclasses import asdict
from typing import Any

from taxotune.datasets.options import DataOptions
from taxotune.errors import InputError
from taxotune.experiment.shipping import ready_models
from taxotune.search_spaces.ranges import Params
from taxotune.storage.folder import Location
from taxotune.storage.model_folder import members_in
from taxotune.storage.sweep_folder import SweepFolder

# The rest describe one file, one machine, or how long to search.
_INHERITED = (
    *("text", "label", "levels", "one_hot", "label_separator", "path_separator", "metadata"),
    *("skip_empty_lists", "keep_empty_lists", "repeated_texts"),
    *("no_header", "metric", "families", "systems", "space", "encoder", "ensemble"),
    *("word_vectors", "metadata_vectors", "max_predict_time"),
)


def earlier_sweep(location: Location) -> SweepFolder:
    try:
        return SweepFolder.open(location)
    except InputError as error:
        raise InputError(f"--from: {error}") from None


def inherited_settings(location: Location) -> dict[str, Any]:
    stored, usual = earlier_sweep(location).settings, asdict(DataOptions())
    given = {name: stored[name] for name in _INHERITED if name in stored}
    return {name: value for name, value in given.items() if value not in (usual.get(name), [], {})}


def inherited_configs(sweep: SweepFolder) -> tuple[dict[str, list[Params]], dict[str, Params]]:
    """By family: the configs of the shipped model's members, and each family's best."""
    trials, shipped = {trial.trial: trial for trial in sweep.trials()}, dict[str, list[Params]]()
    if not (models := ready_models(sweep, list(trials.values()))):
        raise InputError(f"--from: no trial in {sweep.folder} has run to its end yet.")
    for member in members_in(sweep.shipped_model):
        trial = trials[member.trial or 0]
        shipped.setdefault(trial.family, []).append(trial.params)
    return shipped, {name: trial.params for name, (trial, _) in models.items()}
