"""The families of a sweep, each with its space and its warm start."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

from taxotune.classifiers.families import Family
from taxotune.errors import InputError
from taxotune.experiment.dataset import check_rationales_are_read
from taxotune.experiment.experiment import Experiment
from taxotune.search_spaces.ranges import Interval, Params
from taxotune.search_spaces.space import Space
from taxotune.storage.records import BASELINE
from taxotune.tuning.warm_start import WarmStart

_LARGEST_GRID = 2000


@dataclass(frozen=True)
class SearchedFamily:
    """A family, or a system made of one, as it takes part in a sweep."""

    name: str
    family: Family
    space: Space
    asked_for: bool = False
    """Whether the user named it. It then gets a trial if one fits at all."""
    is_system: bool = False
    """Systems are there to be compared, so one that is behind gets no fewer trials."""
    inherited: Sequence[Params] = ()
    """Configs that an earlier sweep shipped. They go before all other trials."""

    @property
    def is_baseline(self) -> bool:
        """The others are measured against it, so it goes first, and counts towards no limit."""
        return self.name == BASELINE


def searched_families(
    experiment: Experiment, names: Sequence[str], warm_start: WarmStart
) -> list[SearchedFamily]:
    """The baseline, and then those of `names`."""
    found = [SearchedFamily(BASELINE, experiment.family(BASELINE), experiment.space(BASELINE))]
    for name in names:
        space = experiment.space(name)
        inherited = [space.nearest(params) for params in warm_start.shipped.get(name, [])]
        if name in warm_start.best:
            best = space.nearest(warm_start.best[name])
            space = replace(space, default=best, variations=space.starts)
        if experiment.settings.sampler == "grid":
            space = _as_a_grid(name, experiment)
            inherited = []
        searched = SearchedFamily(
            name,
            experiment.family(name),
            space,
            asked_for=name in experiment.settings.named,
            is_system=name in experiment.settings.systems,
            inherited=inherited,
        )
        found.append(searched)
    return found


def _as_a_grid(name: str, experiment: Experiment) -> Space:
    """Its starting configs are every combination of what the sweep's `space` lists."""
    space = experiment.space(name)
    axes = {key: space.ranges[key] for key in experiment.settings.space.get(name, {})}
    for key, axis in axes.items():
        if isinstance(axis, Interval) and not (axis.step or (axis.whole and not axis.log)):
            raise InputError(f"--sampler grid needs a list or a step for space.{name}.{key}.")
    count = math.prod(len(axis.values) for axis in axes.values())
    if count > _LARGEST_GRID:
        raise InputError(
            f"The grid of {name} has {count:,} configs, and the limit is {_LARGEST_GRID:,}. "
            "List fewer values, or leave out --sampler grid."
        )
    combinations = product(*(axis.values for axis in axes.values()))
    first, *others = (dict(zip(axes, values, strict=True)) for values in combinations)
    return replace(space, default=space.starts[0] | first, variations=others)


def notes_on_unused_settings(experiment: Experiment, searched: list[SearchedFamily]) -> list[str]:
    settings = experiment.settings
    families = [one.family for one in searched]
    check_rationales_are_read(settings, families)
    unused = [name for name in settings.space if all(one.name != name for one in searched)]
    notes = [f"space.{name} is not used, since {name} is not searched." for name in unused]
    if settings.word_vectors and all(family.pretrained != "word vectors" for family in families):
        notes.append("--word-vectors is not used. Name a family that reads them, such as cnn.")
    if experiment.data.descriptions and not any(family.reads_descriptions for family in families):
        notes.append("--descriptions is not used. Name a family that reads them, such as kernel.")
    return notes
