"""Reading and checking all that a new sweep needs, before anything is written or started."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from taxotune.datasets.options import PATH, names_with
from taxotune.datasets.reading import Source
from taxotune.errors import InputError
from taxotune.experiment.experiment import Experiment
from taxotune.experiment.own_code import check_family, check_metric
from taxotune.experiment.settings_files import Presets, gathered, sources_of, validated
from taxotune.metrics.scores import Metric
from taxotune.storage.folder import Folder
from taxotune.storage.keywords import overruled
from taxotune.storage.records import Progress
from taxotune.storage.settings import DEFAULT_BUDGET, SweepSettings
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.tuning.executors.hardware import expects_gpu
from taxotune.tuning.searched_families import (
    SearchedFamily,
    notes_on_unused_settings,
    searched_families,
)
from taxotune.tuning.warm_start import (
    WarmStart,
    earlier_sweep,
    inherited_settings,
    notes_on_what_is_left_out,
)

_MAY_CHANGE = ("address", "cpus", "gpus")


def sweep_settings(
    data: Source, keywords: Mapping[str, Any], preset: Presets = None
) -> tuple[SweepSettings, list[Any]]:
    """With what `--from` hands down; and the sources, for `start_sweep`."""
    given, sources, files = gathered(data, keywords, preset)
    if earlier := given.get("from_") or given.get("from"):
        given = overruled(inherited_settings(earlier), given)
    settings = validated(SweepSettings, given, files)
    return settings, sources_of(settings, sources)


def check_is_the_same(begun: SweepFolder, given: SweepSettings) -> None:
    """`--resume` must not pass off the results of other settings as those of the given ones."""
    stored, asked = (json.loads(json.dumps(asdict(one))) for one in (begun.settings, given))
    changed = [
        name
        for name in asked
        if name not in _MAY_CHANGE and not _is_the_same(begun, name, stored[name], asked[name])
    ]
    if changed:
        raise InputError(
            f"{begun.folder} holds a sweep with another {', '.join(changed)}. Give the same "
            "settings, or a new --out. To add time or trials to it, run `taxotune resume`."
        )


def _is_the_same(begun: SweepFolder, name: str, stored: Any, asked: Any) -> bool:
    if stored and asked and name in names_with(PATH, SweepSettings):
        # Format 2 kept only the names as they were typed.
        found_then = begun.description.get("inputs")
        return str(Folder.at(asked)) in found_then if found_then else stored == asked
    # A function that has no name of its own gets another suffix in each program.
    if name == "metric":
        return stored.partition("-")[0] == asked.partition("-")[0]
    return stored == asked


def prepared(settings: SweepSettings, sources: Sequence[Any]) -> tuple[Experiment, Progress]:
    earlier = earlier_sweep(settings.from_) if settings.from_ else None
    warm_start = WarmStart.of(earlier) if earlier else WarmStart()
    if earlier:
        if not warm_start.best:
            raise InputError(f"--from: no trial in {earlier.folder} has run to its end yet.")
        settings = replace(settings, from_=str(earlier.folder))
    experiment, notes = Experiment.read(
        settings, sources, gpu=expects_gpu(settings), earlier=earlier.data if earlier else None
    )
    families = searched_families(experiment, experiment.families, warm_start)
    notes += notes_on_unused_settings(experiment, families)
    if earlier:
        notes += notes_on_what_is_left_out(earlier.settings, settings)
    _check_own_code(experiment, families)
    trials = _trials_in_all(settings, families[1:])
    budget = settings.budget or (None if trials else DEFAULT_BUDGET)
    return experiment, Progress(budget=budget, trials=trials, notes=notes, notes_on_data=len(notes))


def _trials_in_all(settings: SweepSettings, searched: list[SearchedFamily]) -> int | None:
    if settings.trials:
        return settings.trials
    if settings.trials_per_family:
        return settings.trials_per_family * len(searched)
    if settings.sampler == "grid":
        return sum(len(family.space.starts) for family in searched)
    # Systems run once each, as published.
    return len(searched) if settings.systems and not settings.budget else None


def _check_own_code(experiment: Experiment, families: list[SearchedFamily]) -> None:
    is_own = [one for one in families if one.family.is_own]
    if not (is_own or Metric.parse(experiment.settings.metric).is_users):
        return
    from taxotune.trainables.own_code import packed

    check_metric(experiment.problem)
    for one in is_own:
        check_family(one.name, one.family, one.space.starts[0], experiment.problem)
    packed(experiment, [one.name for one in families])
