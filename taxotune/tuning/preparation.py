"""Everything that is read and checked before Ray starts."""

from dataclasses import replace

from taxotune.corpus.inspection import find_problems
from taxotune.corpus.reading import Source, read_corpus
from taxotune.corpus.rows import Corpus
from taxotune.corpus.splits import given_split, split_rows
from taxotune.corpus.task import Task
from taxotune.corpus.taxonomy import Taxonomy, display
from taxotune.errors import InputError
from taxotune.scoring.metrics import Metric
from taxotune.search_spaces.encoders import Encoder, default_encoders, find_encoder
from taxotune.search_spaces.space import Profile, Space
from taxotune.store.records import Dataset
from taxotune.trainables.families import all_families, family_named
from taxotune.tuning.spec import Settings, Spec

_MOST_CELLS = 500_000_000


def read_dataset(
    settings: Settings,
    source: Source,
    validation: Source | None = None,
    test: Source | None = None,
    hierarchy: Taxonomy | None = None,
) -> tuple[Dataset, list[str]]:
    """The dataset, and what the user should know about it."""
    options = settings.options
    corpus = read_corpus(source, options, hierarchy=hierarchy)
    name = str(source) if not hasattr(source, "columns") else "The data"

    def read_beside(other: Source, rationale: str | None = None) -> Corpus:
        return read_corpus(
            other, replace(options, hierarchy=None, rationale=rationale), hierarchy=corpus.hierarchy
        )

    tested = None if test is None else read_beside(test)
    notes, rows = find_problems(corpus, tested), corpus.rows
    if len({row.labels for row in rows}) < 2:
        only = ", ".join(map(display, rows[0].labels)) or "none"
        raise InputError(
            f"{name} has one class only ({only}). A classifier needs two: check --label."
        )
    if len(rows) * (labels := len({path for row in rows for path in row.labels})) > _MOST_CELLS:
        raise InputError(
            f"{name} has {len(rows):,} rows and {labels:,} labels, over the limit of "
            f"{_MOST_CELLS:,} for rows times labels. Check --label, or use fewer of either."
        )
    if validation is None:
        split = split_rows(rows, folds=settings.folds, seed=settings.seed)
    elif settings.folds:
        raise InputError("--validation and --folds both choose the validation rows. Give one.")
    else:
        held_out = read_beside(validation, options.rationale)
        notes += [f"Validation file: {note}" for note in held_out.notes]
        notes += [
            f"Validation file: skipped {n:,} rows ({why})." for why, n in held_out.skipped.items()
        ]
        split, rows = given_split(rows, held_out.rows), rows + held_out.rows
        if repeats := len(held_out.rows) - len(split.held_out_rows(0)):
            notes.append(f"{repeats:,} validation rows repeat a training text, so they only train.")
    if not split.folds:
        raise InputError(
            f"{name} leaves no row to validate on: each label has just one text, or every "
            "validation text is also a training text. Check --label, or add rows."
        )
    task = Task.of(rows)
    if (Metric.parse(settings.metric).level or 0) > (depth := len(task.taxonomy.levels)):
        raise InputError(
            f"--metric {settings.metric} names a level that {name} lacks: it has {depth}."
        )
    data = Dataset(
        rows=rows,
        task=task,
        split=split,
        options=options,
        hierarchy=corpus.hierarchy,
        test_rows=tested.rows if tested else [],
    )
    return data, notes


def families_of(spec: Spec, encoders: list[Encoder] | None = None) -> list[str]:
    defaults = [name for name, family in all_families().items() if family.searched_by_default]
    names = dict.fromkeys(spec.families or defaults)
    return [name for name in names if encoders != [] or not family_named(name).uses_encoder]


def choose_encoders(spec: Spec, data: Dataset, *, gpu: bool) -> tuple[list[Encoder], list[str]]:
    """Default encoders that cannot be fetched are left out with a note; named ones must exist."""
    wanting = [name for name in families_of(spec) if family_named(name).uses_encoder]
    if spec.encoder or not wanting:
        return [find_encoder(name) for name in dict.fromkeys(spec.encoder)], []
    try:
        names = default_encoders([row.text for row in data.rows], gpu=gpu)
        return [find_encoder(name) for name in names], []
    except InputError as error:
        if spec.families:
            raise
        return [], [f"Skipped {', '.join(wanting)}. {error}"]


def profile_of(data: Dataset, encoders: list[Encoder], *, gpu: bool, threads: int) -> Profile:
    profile = Profile.of(data.task, data.rows, encoders=tuple(encoders), gpu=gpu, threads=threads)
    return replace(profile, rows=len(data.split.training_rows(0)))


def spaces_of(spec: Spec, profile: Profile) -> dict[str, Space]:
    return {
        name: family_named(name)
        .space(profile)
        .overridden(spec.space.get(name, {}), f"space.{name}")
        for name in families_of(spec, list(profile.encoders))
    }
