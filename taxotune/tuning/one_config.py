"""Training one config, without a search and without Ray."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, Any

from annotated_types import Ge, Interval

from taxotune.analysis.shipping import decoder_checksum
from taxotune.corpus.reading import Source
from taxotune.errors import InputError
from taxotune.models.predictor import Predictor, save_member
from taxotune.scoring.decoding import Decoder
from taxotune.search_spaces.encoders import Encoder, default_encoders, find_encoder
from taxotune.store.folder import Folder, Location
from taxotune.store.model_folder import Manifest, Member, decoder_from_json, write_manifest
from taxotune.store.records import Dataset
from taxotune.store.sweep_folder import SweepFolder, check_vacant
from taxotune.store.yaml_files import folder_and_name
from taxotune.trainables.families import family_named
from taxotune.trainables.threads import limited_threads
from taxotune.trainables.validation import Problem, Validation
from taxotune.tuning.preparation import context_of, profile_of, read_dataset, with_checked_vectors
from taxotune.tuning.settings import Count, FamilyName, SharedSettings
from taxotune.tuning.settings_files import read_settings, validated


@dataclass(frozen=True, kw_only=True)
class Config(SharedSettings):
    family: FamilyName
    params: dict[str, Any] = field(default_factory=dict)
    revision: str | None = None
    threads: Count | None = None
    sweep: str | None = None
    """The sweep whose rows and split to use, where no `data` is given."""
    held_out_fold: Annotated[int, Ge(0)] | None = None
    highlights: dict[str, Annotated[int | float, Interval(ge=0, le=100)]] = field(
        default_factory=dict
    )
    decoder: dict[str, Any] | None = None
    decoder_fitted_for: int | None = None
    """A checksum of `params` and `metric`. After an edit of those the decoder is fitted anew."""

    @property
    def is_as_written(self) -> bool:
        return self.decoder_fitted_for == decoder_checksum(self.params, self.metric)


def train_config(location: Location, out: Folder, source: Source | None) -> Predictor:
    config = with_checked_vectors(validated(Config, read_settings(location), location))
    check_vacant(out, "model")
    source = config.data if source is None else source
    data, family = _dataset(config, location, source), family_named(config.family)
    encoders = [_encoder(config, data)] if family.needs_encoder(config.word_vectors) else []
    space = family.space(
        profile_of(data, encoders, gpu=False, threads=1, word_vectors=config.word_vectors)
    )
    given = config.params | ({"encoder": encoders[0].name} if encoders else {})
    params = space.completed(given, "params")
    context = context_of(config, data, encoders)
    problem, learner = Problem.of(data, config.metric), family.learner_class()(params, context)
    same_rows, threads = source is None, config.threads or os.cpu_count() or 1
    held_out_fold = config.held_out_fold if same_rows else None
    with limited_threads(threads):
        if same_rows and config.decoder and config.is_as_written:
            decoder = _given_decoder(config.decoder, location)
        else:
            validation = Validation(problem, family, params, context)
            validation.run()
            decoder = validation.decoder()
        problem.train(learner, held_out_fold)
    member = Member(
        folder=config.family,
        family=config.family,
        params=params,
        seed=config.seed,
        threads=threads,
        revision=encoders[0].revision if encoders else None,
        held_out_fold=held_out_fold,
        highlights=config.highlights,
    )
    manifest = Manifest.of(data, save_member(learner, member, out), decoder)
    write_manifest(out, manifest)
    return Predictor(manifest, [learner])


def _dataset(config: Config, location: Location, source: Source | None) -> Dataset:
    if config.sweep is None:
        if source is None:
            raise InputError(f"{location} names no data. Add a line `data: FILE`, or give --data.")
        return read_dataset(config, source)[0]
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
        return read_dataset(config, source)[0]
    if source is not None:
        return read_dataset(config, source, earlier=sweep.data)[0]
    more_files = config.unlabelled or config.descriptions
    if config.options != replace(sweep.data.options, hierarchy=None) or config.folds or more_files:
        raise InputError(
            f"{location} takes its rows and folds from a sweep, so its data options cannot "
            "change. To read the data anew, give --data FILE."
        )
    return sweep.data


def _encoder(config: Config, data: Dataset) -> Encoder:
    default = default_encoders([row.text for row in data.rows], gpu=False)[0]
    name = str(config.params.get("encoder", default))
    # The revision belongs to the encoder that the sweep chose, and not to one edited in.
    edited = config.decoder_fitted_for is not None and not config.is_as_written
    return find_encoder(name, None if edited else config.revision)


def _given_decoder(saved: dict[str, Any], location: Location) -> Decoder:
    try:
        return decoder_from_json(saved)
    except (TypeError, ValueError, AttributeError) as error:
        raise InputError(
            f"{location}: decoder is damaged ({error}). Delete it to fit it anew."
        ) from None
