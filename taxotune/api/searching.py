"""Running sweeps, and training one config."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import reduce
from os import PathLike
from typing import Any

from taxotune.analysis.status import Status
from taxotune.api.results import SweepResult
from taxotune.datasets.reading import Source
from taxotune.errors import InputError
from taxotune.experiment.settings_files import is_settings_file, read_settings, validated
from taxotune.experiment.train import train_config
from taxotune.inference.model import Model
from taxotune.storage.folder import Location
from taxotune.storage.keywords import given_only, overruled
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.tuning.sweep import resume_sweep, start_sweep
from taxotune.tuning.warm_start import inherited_settings


def sweep(
    data: Source,
    out: Location,
    *,
    validation: Source | None = None,
    test: Source | None = None,
    unlabelled: Source | None = None,
    descriptions: Source | None = None,
    preset: Location | Sequence[Location] | None = None,
    on_progress: Callable[[Status], None] | None = None,
    **keywords: Any,
) -> SweepResult:
    """Search for the best model, and keep everything in the new folder `out`.

    `data` is a labelled file, a DataFrame, or a sweep file whose settings the arguments override.
    `preset` is a sweep file that both override, or several, of which later ones win.
    """
    started = time.monotonic()
    origin = data if is_settings_file(data) else None
    presets = [preset] if isinstance(preset, str | PathLike) else preset or []
    files = [str(file) for file in (*presets, origin) if file]
    given = reduce(overruled, map(read_settings, files), dict[str, Any]())
    frames = {"data": None if origin else data, "validation": validation, "test": test}
    frames |= {"unlabelled": unlabelled, "descriptions": descriptions}
    # The stored settings name each file. A DataFrame has no name.
    named = {
        k: v if isinstance(v, str | PathLike | None) else "(DataFrame)" for k, v in frames.items()
    }
    given = overruled(given, given_only({**keywords, **named}))
    if earlier := given.get("from_") or given.get("from"):
        given = overruled(inherited_settings(earlier), given)
    settings = validated(SweepSettings, given, " with ".join(files))
    if settings.data is None:
        raise InputError(
            f"{origin} names no data. Add a line `data: FILE`, or run "
            f"`taxotune sweep FILE --preset {origin}`."
        )
    sources = [
        getattr(settings, name) if frame is None else frame for name, frame in frames.items()
    ]
    return SweepResult(start_sweep(settings, sources, out, on_progress or _ignore, started))


def resume(
    folder: Location,
    *,
    budget: str | float | None = None,
    trials: int | None = None,
    address: str | None = None,
    on_progress: Callable[[Status], None] | None = None,
) -> SweepResult:
    """Finish a sweep that was cut short. `budget` and `trials` add that much to it."""
    started = time.monotonic()
    more = validated(SweepSettings, {"budget": budget, "trials": trials, "address": address})
    return SweepResult(
        resume_sweep(SweepFolder.open(folder), more, on_progress or _ignore, started)
    )


def train(
    config: Location | Mapping[str, Any],
    out: Location,
    *,
    data: Source | None = None,
    label_map: Location | None = None,
) -> Model:
    """Train a config, from a YAML file or a dict, on its own data or `data`, into a new folder."""
    return Model(train_config(config, out, data, label_map).predictor)


def _ignore(_: Status) -> None:
    pass
