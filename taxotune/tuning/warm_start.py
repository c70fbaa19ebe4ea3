"""The warm start of `--from`: an earlier sweep's settings, and its best configs."""

from dataclasses import asdict, dataclass, field
from typing import Any

from taxotune.analysis.family_models import ready_models
from taxotune.datasets.options import INHERITED, names_with
from taxotune.errors import InputError
from taxotune.search_spaces.ranges import Params
from taxotune.storage.folder import Location
from taxotune.storage.model_folder import members_in
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SweepFolder


@dataclass(frozen=True)
class WarmStart:
    shipped: dict[str, list[Params]] = field(default_factory=dict)
    """By family, the configs of the shipped model's members."""
    best: dict[str, Params] = field(default_factory=dict)

    @classmethod
    def of(cls, sweep: SweepFolder) -> "WarmStart":
        trials = {trial.trial: trial for trial in sweep.trials()}
        models = ready_models(sweep, list(trials.values()))
        shipped: dict[str, list[Params]] = {}
        for member in members_in(sweep.shipped_model):
            trial = trials[member.source_trial]
            shipped.setdefault(trial.family, []).append(trial.params)
        return cls(shipped, {name: trial.params for name, (trial, _) in models.items()})


def earlier_sweep(location: Location) -> SweepFolder:
    try:
        return SweepFolder.open(location)
    except InputError as error:
        raise InputError(f"--from: {error}") from None


def inherited_settings(location: Location) -> dict[str, Any]:
    stored = asdict(earlier_sweep(location).settings)
    usual = asdict(SweepSettings())
    names = names_with(INHERITED, SweepSettings)
    return {name: stored[name] for name in names if stored[name] != usual[name]}


def notes_on_what_is_left_out(earlier: SweepSettings, settings: SweepSettings) -> list[str]:
    """Such rows may be training rows by now, so the user must give them again."""
    left_out = []
    if earlier.validation and not (settings.validation or settings.folds):
        left_out.append("validation")
    if (earlier.test or earlier.test_share) and not (settings.test or settings.test_share):
        left_out.append("test")
    return [
        f"--from does not take over the earlier {name} rows. To use them again, give --{name}."
        for name in left_out
    ]
