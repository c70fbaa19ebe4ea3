"""Training the model of one config, without a search and without Ray."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from taxotune.classifiers.families import family_named
from taxotune.classifiers.threads import limited_threads, usable_cpus
from taxotune.datasets.reading import Source
from taxotune.errors import InputError, Note
from taxotune.experiment.configs import Config, MemberConfig, dataset_of, read_config
from taxotune.experiment.dataset import (
    check_rationales_are_read,
    with_checked_vectors,
)
from taxotune.experiment.ensemble import Candidate, fit_ensemble
from taxotune.experiment.experiment import Experiment
from taxotune.inference.abstaining import with_abstention
from taxotune.inference.predictor import Predictor, combine, saved
from taxotune.metrics.decoding import Decoder
from taxotune.metrics.tree_scores import Scores
from taxotune.search_spaces.encoders import Encoder, default_encoders, find_encoder
from taxotune.storage.claims import claimed_folder, write_model
from taxotune.storage.folder import Location
from taxotune.storage.migrations import encoder_of_revision, migrated_params
from taxotune.storage.model_folder import (
    Member,
    decoder_from_json,
)
from taxotune.storage.records import Dataset
from taxotune.storage.sweep_folder import SweepFolder


@dataclass(frozen=True)
class Trained:
    predictor: Predictor
    metric: str
    validation_score: float | None


@dataclass(frozen=True)
class _Validated:
    members: list[Member]
    scores: list[Scores]
    """Each member's, on the validation rows. Without them the model cannot abstain."""
    decoder: Decoder
    score: float | None


def train_config(
    given: Location | Mapping[str, Any],
    out: Location,
    source: Source | None,
    label_map: Location | None = None,
) -> Trained:
    location = "The config" if isinstance(given, Mapping) else given
    config = read_config(given, location, label_map)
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
    data, notes, sweep = dataset_of(config, location, source)
    for name, family in families.items():
        if reason := family.skip_reason(data.task, len(data.split.training_rows(0)), named=True):
            raise InputError(f"{name} cannot be trained: {reason}. Try the family shortlist.")
    encoders = [_encoder(one, config, data, sweep) for one in config.members]
    experiment = Experiment.of(config.settings, data, list(filter(None, encoders)))
    same_rows = source is None and config.label_map is None
    members = [
        _member(
            experiment,
            one,
            encoder,
            same_rows=same_rows,
            by_a_sweep=config.validation_score is not None,
        )
        for one, encoder in zip(config.members, encoders, strict=True)
    ]
    for note in notes:
        warnings.warn(note, Note, stacklevel=2)
    if sweep and same_rows and config.decoder and config.is_as_written:
        decoder = _given_decoder(config.decoder, location)
        validated = _from_the_sweep(sweep, members, decoder, config.validation_score)
    else:
        validated = _cross_validated(experiment, members)
    return Trained(_fitted(experiment, validated), config.metric, validated.score)


def _member(
    experiment: Experiment,
    one: MemberConfig,
    encoder: Encoder | None,
    *,
    same_rows: bool,
    by_a_sweep: bool,
) -> Member:
    # What a config leaves out follows from its own encoder, and not from another member's.
    space = experiment.changed(encoders=[encoder] if encoder else []).space(one.family)
    given = migrated_params(one.params) if by_a_sweep else one.params
    params = space.completed(given | ({"encoder": encoder.name} if encoder else {}), "params")
    return replace(
        experiment.member(one.family, params, one.held_out_fold if same_rows else None),
        threads=one.threads or usable_cpus(),
        highlights=one.highlights,
        weight=one.weight,
        calibration=one.calibration,
    )


def _cross_validated(experiment: Experiment, members: list[Member]) -> _Validated:
    """Of an ensemble, only the members that these rows bear out are kept."""
    problem = experiment.problem
    candidates = []
    for member in members:
        with limited_threads(member.threads):
            predictions = experiment.cross_validation(member.family, member.params).out_of_fold()
        candidates.append(Candidate(member.family, member, predictions.scores))
    if len(members) == 1:
        decoder = problem.decoder(predictions, member.params)
        return _Validated(members, [predictions.scores], decoder, predictions.score(problem.metric))
    data = experiment.data
    found = fit_ensemble(candidates, data.validation_gold, data.validation_task, problem.metric)
    scores = [candidate.scores for candidate in found.candidates]
    return _Validated(found.members, scores, found.decoder, found.score)


def _from_the_sweep(
    sweep: SweepFolder, members: list[Member], decoder: Decoder, score: float | None
) -> _Validated:
    """With the held-out scores of the trials that the members were made from."""
    complete = [trial for trial in sweep.trials() if trial.status == "complete"]
    trials = []
    for member in members:
        for trial in complete:
            is_alike = (
                trial.is_baseline or sweep.settings.system(trial.family).family == member.family
            )
            if is_alike and trial.params.items() <= member.params.items():
                trials.append(trial)
                break
    if len(trials) < len(members):
        return _Validated(members, [], decoder, score)
    scores = [sweep.validation(trial.trial)[0] for trial in trials]
    return _Validated(members, scores, decoder, trials[0].score if len(trials) == 1 else score)


def _fitted(experiment: Experiment, validated: _Validated) -> Predictor:
    learners = []
    members = []
    for number, member in enumerate(validated.members, start=1):
        with limited_threads(member.threads):
            model = experiment.train(
                member.family, member.params, held_out_fold=member.held_out_fold
            )
        learners += model.learners
        members.append(
            member if number == 1 else replace(member, folder=f"{member.family}-{number}")
        )
    manifest = replace(model.manifest, members=members, decoder=validated.decoder)
    if validated.scores:
        held_out = combine(validated.scores, members, experiment.data.validation_task)
        manifest = with_abstention(manifest, held_out, experiment.data)
    return Predictor(manifest, learners)


def _encoder(
    one: MemberConfig, config: Config, data: Dataset, sweep: SweepFolder | None
) -> Encoder | None:
    if not family_named(one.family).needs_encoder(config.word_vectors):
        return None
    default = default_encoders([row.text for row in data.rows], gpu=False)[0]
    name = str(one.params.get("encoder", default))
    pinned = one.revision_of
    if pinned is None and config.decoder_fitted_for is not None and not config.is_as_written:
        pinned = encoder_of_revision(one.revision, sweep.encoders if sweep else [])
    return find_encoder(name, one.revision if pinned in (None, name) else None)


def _given_decoder(saved: dict[str, Any], location: Location) -> Decoder:
    try:
        return decoder_from_json(saved)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{location}: decoder is damaged ({error}). Delete it to fit it anew."
        ) from None
