"""Running sweeps, and training one config."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from taxotune.analysis.status import Status
from taxotune.api.results import SweepResult
from taxotune.datasets.reading import Source
from taxotune.experiment.settings_files import validated
from taxotune.experiment.train import train_config
from taxotune.inference.model import Model
from taxotune.search_spaces.encoders import DEFAULT_ENCODERS
from taxotune.storage.claims import holds
from taxotune.storage.folder import Folder, Location
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SWEEP, SweepFolder
from taxotune.tuning.preparing import check_is_the_same, sweep_settings
from taxotune.tuning.sweep import Hooks, resume_sweep, start_sweep

if TYPE_CHECKING:
    from optuna.samplers import BaseSampler
    from ray.tune import Callback


def sweep(
    data: Source,
    out: Location,
    *,
    validation: Source | None = None,
    test: Source | None = None,
    unlabelled: Source | None = None,
    descriptions: Source | None = None,
    preset: Location | Sequence[Location] | None = None,
    sampler: "str | BaseSampler | None" = None,
    callbacks: "Sequence[Callback] | None" = None,
    on_progress: Callable[[Status], None] | None = None,
    resume: bool = False,
    **keywords: Any,
) -> SweepResult:
    """Search for the best model, and keep everything in the new folder `out`.

    `data` is a labelled file, a DataFrame, or a sweep file whose settings the arguments override.
    `preset` is a sweep file that both override, or several, of which later ones win.
    `sampler` may also be one of Optuna's, and `callbacks` are Ray Tune's.
    With `resume`, a sweep that `out` already holds is finished, so the call can be repeated.
    """
    started = time.monotonic()
    is_named = isinstance(sampler, str)
    hooks = _hooks(on_progress, None if is_named else sampler, callbacks)
    if sampler is not None:
        keywords["sampler"] = sampler if is_named else "tpe"
    keywords |= {"validation": validation, "test": test}
    keywords |= {"unlabelled": unlabelled, "descriptions": descriptions}
    settings, sources = sweep_settings(data, keywords, preset)
    if resume and holds(Folder.at(out), SWEEP):
        begun = SweepFolder.open(out)
        check_is_the_same(begun, settings)
        return SweepResult(resume_sweep(begun, settings.hardware, hooks, started))
    return SweepResult(start_sweep(settings, sources, out, hooks, started))


def resume(
    folder: Location,
    *,
    budget: str | float | None = None,
    trials: int | None = None,
    address: str | None = None,
    cpus: int | None = None,
    gpus: int | None = None,
    sampler: "BaseSampler | None" = None,
    callbacks: "Sequence[Callback] | None" = None,
    on_progress: Callable[[Status], None] | None = None,
) -> SweepResult:
    """Finish a sweep that was cut short. `budget` and `trials` add that much to it.

    A sweep does not store an Optuna `sampler` or `callbacks`, so give those again.
    It runs on the hardware that it finds, unless `cpus` or `gpus` say otherwise.
    """
    started = time.monotonic()
    given = {"budget": budget, "trials": trials, "address": address, "cpus": cpus, "gpus": gpus}
    more = validated(SweepSettings, given)
    hooks = _hooks(on_progress, sampler, callbacks)
    return SweepResult(resume_sweep(SweepFolder.open(folder), more, hooks, started))


def train(
    config: Location | Mapping[str, Any],
    out: Location,
    *,
    data: Source | None = None,
    label_map: Location | None = None,
) -> Model:
    """Train a config, from a YAML file or a dict, on its own data or `data`, into a new folder."""
    return Model(train_config(config, out, data, label_map).predictor)


def fetch(encoder: str | Sequence[str] | None = None) -> list[str]:
    """Download these encoders, or all the default ones, into the Hugging Face cache."""
    from taxotune.classifiers.encoders.fetching import fetch_encoder

    names = [encoder] if isinstance(encoder, str) else list(encoder or DEFAULT_ENCODERS)
    for name in names:
        fetch_encoder(name)
    return names


def _hooks(
    on_progress: Callable[[Status], None] | None, sampler: Any, callbacks: Sequence[Any] | None
) -> Hooks:
    if sampler is not None:
        from taxotune.tuning.sampler import check_sampler

        check_sampler(sampler)
    if callbacks:
        from taxotune.tuning.executors.ray_tune import check_callbacks

        check_callbacks(callbacks)
    return Hooks(on_progress or Hooks().watch, sampler, callbacks or ())
