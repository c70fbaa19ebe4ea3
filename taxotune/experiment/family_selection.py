"""Which families an experiment searches, and on which encoders."""

from taxotune.classifiers.encoders.pooling import Pooling
from taxotune.classifiers.families import BUILT_IN, family_named
from taxotune.errors import InputError
from taxotune.search_spaces.encoders import Encoder, default_encoders, find_encoder
from taxotune.storage.records import Dataset
from taxotune.storage.settings import SweepSettings

_POOL_AS_SAVED = frozenset(["kernel", "prototype", "embedding"])


def _skip_reasons(settings: SweepSettings, data: Dataset) -> dict[str, str | None]:
    """The families and systems that are wanted, each with the reason why it is skipped, if any."""
    names = settings.named or [
        name
        for name, family in BUILT_IN.items()
        if family.searched_by_default or (family.wide and data.task.wide)
    ]
    rows = len(data.split.training_rows(0))
    reasons = {}
    for name in names:
        family = family_named(settings.system(name).family)
        reasons[name] = family.skip_reason(data.task, rows, named=bool(settings.named))
    return reasons


def skip_notes(settings: SweepSettings, data: Dataset) -> list[str]:
    reasons = _skip_reasons(settings, data)
    notes = [
        f"Skipped {', '.join(name for name in reasons if reasons[name] == reason)}: {reason}."
        for reason in dict.fromkeys(filter(None, reasons.values()))
    ]
    if all(reasons.values()):
        raise InputError(f"{' '.join(notes)} Leave out --families, or use fewer rows or labels.")
    return notes


def wanted_families(settings: SweepSettings, data: Dataset) -> dict[str, bool]:
    """The families and systems that suit the data, each with whether it needs an encoder."""
    return {
        name: family_named(settings.system(name).family).needs_encoder(settings.word_vectors)
        for name, reason in _skip_reasons(settings, data).items()
        if not reason
    }


def choose_encoders(
    settings: SweepSettings, data: Dataset, *, gpu: bool
) -> tuple[list[Encoder], list[str]]:
    """For a sweep, with notes. Where none can be fetched, its default families do without."""
    wanting = [name for name, needs in wanted_families(settings, data).items() if needs]
    if not wanting and (settings.systems or not settings.encoder):
        # A preset's encoder is not fetched for a run of only its other systems.
        return [], []
    try:
        return find_encoders(settings, data, gpu=gpu)
    except InputError as error:
        if settings.named or settings.encoder:
            raise
        return [], [f"Skipped {', '.join(wanting)}. {error}"]


def find_encoders(
    settings: SweepSettings, data: Dataset, *, gpu: bool
) -> tuple[list[Encoder], list[str]]:
    """Named ones must exist. Of the default ones, one is enough, and notes tell of the others."""
    if settings.encoder:
        named = [find_encoder(name) for name in dict.fromkeys(settings.encoder)]
        families = [settings.system(name).family for name in wanted_families(settings, data)]
        for encoder in named if _POOL_AS_SAVED.intersection(families) else []:
            # What it refuses would fail every trial of theirs.
            Pooling.of(encoder.name, encoder.revision)
        return named, []
    found = []
    errors = []
    for name in default_encoders([row.text for row in data.rows], gpu=gpu):
        try:
            found.append(find_encoder(name))
        except InputError as error:
            errors.append(error)
    if not found:
        raise errors[0]
    return found, [f"One encoder is left out. {error}" for error in errors]
