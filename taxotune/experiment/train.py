"""Training the model of one config, without a search and without Ray."""

import os
import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Interval

from taxotune.analysis.best_configs import decoder_checksum
from taxotune.classifiers.families import family_named
from taxotune.classifiers.learner import Context
from taxotune.classifiers.threads import limited_threads
from taxotune.datasets.reading import Source
from taxotune.errors import InputError, Note
from taxotune.experiment.cross_validation import CrossValidation, Problem
from taxotune.experiment.dataset import (
    check_rationales_are_read,
    context_of,
    profile_of,
    read_dataset,
    relabelled,
    with_checked_vectors,
)
from taxotune.experiment.ensemble import Candidate, fit_ensemble
from taxotune.experiment.settings_files import read_settings, validated
from taxotune.inference.abstaining import with_abstention
from taxotune.inference.predictor import Predictor, combine, saved
from taxotune.metrics.decoding import Decoder
from taxotune.metrics.tree_scores import Scores
from taxotune.search_spaces.encoders import Encoder, default_encoders, find_encoder
from taxotune.storage.claims import claimed_folder, write_model
from taxotune.storage.folder import Location, folder_and_name
from taxotune.storage.keywords import given_only
from taxotune.storage.model_folder import (
    UNMEASURED_HIGHLIGHTS,
    Manifest,
    Member,
    decoder_from_json,
)
from taxotune.storage.records import Dataset
from taxotune.storage.settings import Count, FamilyName, SharedSettings
from taxotune.storage.sweep_folder import SweepFolder


@dataclass(frozen=True, kw_only=True)
class MemberConfig:
    family: FamilyName
    params: dict[str, Any] = field(default_factory=dict)
    revision: str | None = None
    revision_of: str | None = None
    """The encoder that `revision` pins. One that is edited in is not pinned."""
    threads: Count | None = None
    held_out_fold: Annotated[int, Ge(0)] | None = None
    highlights: dict[str, Annotated[int | float, Interval(ge=0, le=100)]] = field(
        default_factory=UNMEASURED_HIGHLIGHTS.copy
    )
    weight: float = 1.0
    calibration: list[list[float]] = field(default_factory=list)


@dataclass(frozen=True, kw_only=True)
class Config(SharedSettings, MemberConfig):
    other_members: tuple[MemberConfig, ...] = ()
    sweep: str | None = None
    """The sweep whose rows and split to use, where no `data` is given."""
    validation_score: float | None = None
    decoder: dict[str, Any] | None = None
    decoder_fitted_for: int | None = None
    """A checksum of `params` and `metric`. After an edit of those the decoder is fitted anew."""

    @property
    def members(self) -> list[MemberConfig]:
        return [self, *self.other_members]

    @property
    def is_as_written(self) -> bool:
        params = [member.params for member in self.members]
        return self.decoder_fitted_for == decoder_checksum(params, self.metric)


@dataclass(frozen=True)
class Trained:
    predictor: Predictor
    metric: str
    validation_score: float | None


def train_config(
    given: Location | Mapping[str, Any],
    out: Location,
    source: Source | None,
    label_map: Location | None = None,
) -> Trained:
    location = "The config" if isinstance(given, Mapping) else given
    settings = dict(given) if isinstance(given, Mapping) else read_settings(given)
    config = validated(Config, settings | given_only({"label_map": label_map}), location)
    source = config.data if source is None else source
    with claimed_folder(out, "model", [source]) as folder:
        trained = _trained(with_checked_vectors(config), location, source)
        manifest, files = saved(trained.predictor)
        write_model(folder, manifest, files)
    return replace(trained, predictor=replace(trained.predictor, manifest=manifest))


def _trained(config: Config, location: Location, source: Source | None) -> Trained:
    families = {one.family: family_named(one.family) for one in config.members}
    if config.sweep is None:
        # A sweep's configs all have its options, though only one of its families read the marks.
        check_rationales_are_read(config, families.values())
    data, notes, sweep = _dataset(config, location, source)
    for name, family in families.items():
        if skip_reason := family.skip_reason(
            data.task, len(data.split.training_rows(0)), named=True
        ):
            raise InputError(f"{name} cannot be trained: {skip_reason}. Try the family shortlist.")
    encoders = [_encoder(one, config, data, sweep) for one in config.members]
    context = context_of(config, data, [encoder for encoder in encoders if encoder])
    same_rows = source is None and config.label_map is None
    members = [
        _member(one, config, data, encoder, same_rows=same_rows)
        for one, encoder in zip(config.members, encoders, strict=True)
    ]
    for note in notes:
        warnings.warn(note, Note, stacklevel=2)
    problem, scores = Problem.of(data, config.metric), None
    if sweep and same_rows and config.decoder and config.is_as_written:
        decoder, score = _given_decoder(config.decoder, location), config.validation_score
        scores, score = _stored_scores(sweep, members, score)
    else:
        members, scores, decoder, score = _validated(members, problem, context, data)
    learners = []
    for index, member in enumerate(members):
        context_here = replace(context, task=problem.task_without(member.held_out_fold))
        learners.append(family_named(member.family).learner_class()(member.params, context_here))
        with limited_threads(member.threads):
            problem.train(learners[-1], member.held_out_fold)
        members[index] = replace(member, folder=f"{member.family}-{index + 1}") if index else member
    manifest = replace(Manifest.of(data, members[0], decoder), members=members)
    if scores:
        manifest = with_abstention(manifest, combine(scores, members, data.validation_task), data)
    return Trained(Predictor(manifest, learners), config.metric, score)


def _member(
    one: MemberConfig, config: Config, data: Dataset, encoder: Encoder | None, *, same_rows: bool
) -> Member:
    encoders = [encoder] if encoder else []
    profile = profile_of(data, encoders, gpu=False, threads=1, word_vectors=config.word_vectors)
    given = one.params | ({"encoder": encoder.name} if encoder else {})
    return Member(
        folder=one.family,
        family=one.family,
        params=family_named(one.family).space(profile).completed(given, "params"),
        seed=config.seed,
        threads=one.threads or os.cpu_count() or 1,
        revision=encoder.revision if encoder else None,
        held_out_fold=one.held_out_fold if same_rows else None,
        highlights=one.highlights,
        weight=one.weight,
        calibration=one.calibration,
    )


def _validated(
    members: list[Member], problem: Problem, context: Context, data: Dataset
) -> tuple[list[Member], list[Scores], Decoder, float]:
    """The members that these rows bear out, their held-out scores, the decoder and the score."""
    candidates = []
    for member in members:
        validation = CrossValidation(problem, family_named(member.family), member.params, context)
        with limited_threads(member.threads):
            score = validation.run()
        candidates.append(Candidate(member.family, member, validation.scores, 0))
    if len(members) == 1:
        return members, [validation.scores], validation.decoder(), score
    gold = problem.targets[data.split.validation_rows()]
    found = fit_ensemble(candidates, gold, data.validation_task, problem.metric)
    kept = found.candidates
    return [one.member for one in kept], [one.scores for one in kept], found.decoder, found.score


def _stored_scores(
    sweep: SweepFolder, members: list[Member], score: float | None
) -> tuple[list[Scores], float | None]:
    """The held-out scores of the trials that the members were made from, and a lone one's score."""
    complete = [trial for trial in sweep.trials() if trial.status == "complete"]
    systems, trials = sweep.settings.get("systems", {}), []
    for member in members:
        names = {member.family, *(n for n in systems if systems[n]["family"] == member.family)}
        own = [trial for trial in complete if trial.family in names or trial.is_baseline]
        trials += [trial for trial in own if trial.params.items() <= member.params.items()][:1]
    if len(trials) < len(members):
        return [], score
    scores = [sweep.validation(trial.trial)[0] for trial in trials]
    return scores, trials[0].score if len(trials) == 1 else score


def _dataset(
    config: Config, location: Location, source: Source | None
) -> tuple[Dataset, list[str], SweepFolder | None]:
    """The rows, what the user should know about them, and the sweep that the config names."""
    if config.sweep is None:
        if source is None:
            raise InputError(f"{location} names no data. Add a line `data: FILE`, or give --data.")
        return *read_dataset(config, source), None
    beside = folder_and_name(location)[0]
    place = folder_and_name(str(beside))[0] if config.sweep == ".." else config.sweep
    if "://" not in str(place):
        place = str(Path(str(beside), str(place)))
    try:
        sweep = SweepFolder.open(str(place))
    except InputError as error:
        if source is None:
            raise InputError(
                f"{location} takes its rows from a sweep, and {error} Or give --data FILE."
            ) from None
        return *read_dataset(config, source), None
    if source is not None:
        return *read_dataset(config, source, earlier=sweep.data), sweep
    stored = replace(sweep.data.options, hierarchy=None, label_map=None)
    more_files = config.unlabelled or config.descriptions
    if replace(config.options, label_map=None) != stored or config.folds or more_files:
        raise InputError(
            f"{location} takes its rows and folds from a sweep, so its data options cannot "
            "change. To read the data anew, give --data FILE."
        )
    data = relabelled(sweep.data, config.label_map) if config.label_map else sweep.data
    return data, [], sweep


def _encoder(
    one: MemberConfig, config: Config, data: Dataset, sweep: SweepFolder | None
) -> Encoder | None:
    if not family_named(one.family).needs_encoder(config.word_vectors):
        return None
    default = default_encoders([row.text for row in data.rows], gpu=False)[0]
    name, pinned = str(one.params.get("encoder", default)), one.revision_of
    if pinned is None and config.decoder_fitted_for is not None and not config.is_as_written:
        # Format 1 did not write down which encoder a revision belongs to. Its sweep knows.
        known = sweep.description["encoders"] if sweep else []
        pinned = next((e["name"] for e in known if e["revision"] == one.revision), "")
    return find_encoder(name, one.revision if pinned in (None, name) else None)


def _given_decoder(saved: dict[str, Any], location: Location) -> Decoder:
    try:
        return decoder_from_json(saved)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{location}: decoder is damaged ({error}). Delete it to fit it anew."
        ) from None
