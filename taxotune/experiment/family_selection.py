"""Which families a sweep searches, on which encoders, and over which ranges."""

from taxotune.classifiers.families import BUILT_IN, family_named
from taxotune.datasets.task import Task
from taxotune.errors import InputError
from taxotune.search_spaces.encoders import Encoder, default_encoders, find_encoder
from taxotune.search_spaces.portfolio import with_portfolio
from taxotune.search_spaces.space import Profile, Space
from taxotune.storage.records import Dataset
from taxotune.storage.settings import SweepSettings


def _skip_reasons(settings: SweepSettings, task: Task, rows: int) -> dict[str, str | None]:
    """The families and systems that are wanted, each with the reason why it steps aside, if any."""
    names = settings.named or [
        name
        for name, family in BUILT_IN.items()
        if family.searched_by_default or (family.wide and task.wide)
    ]
    families = {name: family_named(settings.system(name).family) for name in names}
    return {
        n: one.skip_reason(task, rows, named=bool(settings.named)) for n, one in families.items()
    }


def skip_notes(settings: SweepSettings, task: Task, rows: int) -> list[str]:
    skip_reasons = _skip_reasons(settings, task, rows)
    notes = [
        f"Skipped {', '.join(name for name in skip_reasons if skip_reasons[name] == reason)}: {reason}."
        for reason in dict.fromkeys(filter(None, skip_reasons.values()))
    ]
    if all(skip_reasons.values()):
        raise InputError(f"{' '.join(notes)} Leave out --families, or use fewer rows or labels.")
    return notes


def _searched(settings: SweepSettings, task: Task, rows: int) -> dict[str, bool]:
    """The families and systems, each with whether it needs an encoder."""
    return {
        name: family_named(settings.system(name).family).needs_encoder(settings.word_vectors)
        for name, skip_reason in _skip_reasons(settings, task, rows).items()
        if not skip_reason
    }


def choose_encoders(
    settings: SweepSettings, data: Dataset, *, gpu: bool
) -> tuple[list[Encoder], list[str]]:
    """Default encoders that cannot be fetched are left out with a note; named ones must exist."""
    searched = _searched(settings, data.task, len(data.split.training_rows(0)))
    wanting = [name for name, needs in searched.items() if needs]
    if settings.systems and not wanting:
        # A preset's encoder is not fetched for a run of only its other systems.
        return [], []
    if settings.encoder or not wanting:
        return [find_encoder(name) for name in dict.fromkeys(settings.encoder)], []
    found, errors = [], []
    for name in default_encoders([row.text for row in data.rows], gpu=gpu):
        try:
            found.append(find_encoder(name))
        except InputError as error:
            errors.append(error)
    if found:
        return found, [f"One encoder is left out. {error}" for error in errors]
    if settings.named:
        raise errors[0]
    return [], [f"Skipped {', '.join(wanting)}. {errors[0]}"]


def spaces_of(settings: SweepSettings, profile: Profile) -> dict[str, Space]:
    def space_of(name: str) -> Space:
        system = settings.system(name)
        # The sweep's own `space` has the last word, also over what makes the system.
        given = settings.space.get(name, {})
        own = {key: value for key, value in system.space.items() if key not in given}
        space = family_named(system.family).space(profile)
        # What a system leaves unsaid must not move when the starts are learnt anew.
        space = space if name in settings.systems else with_portfolio(name, space)
        space = space.overridden(own, f"systems.{name}.space")
        space = space.starting_at(system.start, f"systems.{name}.start") if system.start else space
        return space.overridden(given, f"space.{name}")

    wanted = _searched(settings, profile.task, profile.rows).items()
    return {name: space_of(name) for name, needs in wanted if profile.encoders or not needs}
