"""A sweep's settings, resolved once. Later steps take from here the part that they need."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from taxotune.classifiers.families import Family, baseline_of, family_named
from taxotune.classifiers.learner import Context
from taxotune.errors import InputError
from taxotune.experiment.dataset import (
    check_rationales_are_read,
    context_of,
    profile_of,
    read_dataset,
    with_checked_vectors,
)
from taxotune.experiment.family_selection import choose_encoders, skip_notes, spaces_of
from taxotune.experiment.settings_files import validated
from taxotune.search_spaces.encoders import Encoder
from taxotune.search_spaces.ranges import Choice, Params
from taxotune.search_spaces.space import Profile, Space
from taxotune.storage.records import BASELINE, Dataset
from taxotune.storage.settings import DEFAULT_BUDGET, SweepSettings
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.tuning.warm_start import earlier_sweep, inherited_configs


@dataclass(frozen=True)
class SearchedFamily:
    """A family, or a system made of one, as it takes part in a sweep."""

    name: str
    learner: str
    family: Family
    space: Space
    asked_for: bool = False
    """Whether the user named it. It then gets a trial if one fits at all."""
    is_reference: bool = False
    """The others are measured against it, so it goes first, and counts towards no limit."""
    inherited: Sequence[Params] = ()
    """Configs that an earlier sweep shipped. They go before all other trials."""


@dataclass(frozen=True)
class Prepared:
    settings: SweepSettings
    data: Dataset
    encoders: list[Encoder]
    gpu: bool = False
    threads: int = 1
    began_with: tuple[str, ...] = ()
    """A sweep that is resumed keeps these families, whatever the default ones are by then."""
    shipped_before: dict[str, list[Params]] = field(default_factory=dict)
    best_before: dict[str, Params] = field(default_factory=dict)
    """These two are the configs of the sweep that `--from` names, by family."""
    notes: list[str] = field(default_factory=list)

    @cached_property
    def profile(self) -> Profile:
        vectors = self.settings.word_vectors
        return profile_of(
            self.data, self.encoders, gpu=self.gpu, threads=self.threads, word_vectors=vectors
        )

    @cached_property
    def context(self) -> Context:
        return context_of(self.settings, self.data, self.encoders)

    @cached_property
    def spaces(self) -> dict[str, Space]:
        families = self.began_with or self.settings.families
        return spaces_of(replace(self.settings, families=families), self.profile)

    @cached_property
    def entries(self) -> list[SearchedFamily]:
        learner, untuned = baseline_of(self.data.task)
        one_config = Space({name: Choice((value,)) for name, value in untuned.items()}, untuned)
        entries = [
            SearchedFamily(BASELINE, learner, family_named(learner), one_config, is_reference=True)
        ]
        for name, space in self.spaces.items():
            learner, named = self.settings.system(name).family, name in self.settings.named
            inherited = [space.nearest(params) for params in self.shipped_before.get(name, [])]
            if name in self.best_before:
                space = replace(
                    space, default=space.nearest(self.best_before[name]), variations=space.starts
                )
            entry = SearchedFamily(
                name, learner, family_named(learner), space, named, inherited=inherited
            )
            entries.append(entry)
        return entries

    @property
    def limits(self) -> tuple[float | None, int | None]:
        """The budget and the trials. With neither given, systems run once each, as published."""
        budget, trials = self.settings.budget, self.settings.trials
        if self.settings.systems and not (budget or trials):
            trials = len(self.spaces)
        return budget or (None if trials else DEFAULT_BUDGET), trials


def prepare(settings: SweepSettings, sources: Sequence[Any], *, gpu: bool) -> Prepared:
    """Read and check all that a new sweep needs. `sources` are those of `read_dataset`."""
    settings = with_checked_vectors(settings)
    earlier = earlier_sweep(settings.from_) if settings.from_ else None
    shipped, best = inherited_configs(earlier) if earlier else ({}, {})
    settings = replace(settings, from_=str(earlier.folder)) if earlier else settings
    data, notes = read_dataset(
        settings,
        *sources,
        test_share=settings.test_share,
        earlier=earlier.data if earlier else None,
    )
    notes += skip_notes(settings, data.task, len(data.split.training_rows(0)))
    encoders, skipped = choose_encoders(settings, data, gpu=gpu)
    prepared = Prepared(
        settings, data, encoders, gpu, shipped_before=shipped, best_before=best, notes=notes
    )
    notes += skipped
    unused = [name for name in settings.space if name not in prepared.spaces]
    notes += [f"space.{name} is not used, since {name} is not searched." for name in unused]
    check_rationales_are_read(settings, [entry.family for entry in prepared.entries])
    kinds = [entry.family.pretrained for entry in prepared.entries]
    if settings.word_vectors and "word vectors" not in kinds:
        notes.append("--word-vectors is not used. Name a family that reads them, such as cnn.")
    if data.descriptions and not any(e.family.reads_descriptions for e in prepared.entries):
        notes.append("--descriptions is not used. Name a family that reads them, such as kernel.")
    return prepared


def prepare_again(sweep: SweepFolder, address: str | None) -> Prepared:
    settings = validated(SweepSettings, sweep.settings | {"address": address}, sweep.folder)
    encoders = [Encoder(**encoder) for encoder in sweep.description["encoders"]]
    prepared = Prepared(
        with_checked_vectors(settings), sweep.data, encoders, began_with=tuple(sweep.ranges())
    )
    if settings.from_:
        # A sweep resumes also where the one that it started from is gone.
        with suppress(InputError):
            shipped, best = inherited_configs(earlier_sweep(settings.from_))
            return replace(prepared, shipped_before=shipped, best_before=best)
    return prepared
