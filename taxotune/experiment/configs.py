"""A config, as `best` writes it or a user does, and the rows that it is trained on."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Annotated, Any, Literal

from annotated_types import Ge, Interval

from taxotune.analysis.configs import decoder_checksum
from taxotune.datasets.reading import Source
from taxotune.errors import InputError
from taxotune.experiment.dataset import read_dataset, relabelled
from taxotune.experiment.settings_files import check_family, read_settings, validated
from taxotune.storage.folder import Location, folder_and_name
from taxotune.storage.keywords import given_only
from taxotune.storage.model_folder import UNMEASURED_HIGHLIGHTS
from taxotune.storage.records import Dataset
from taxotune.storage.settings import Count, FamilyName, SharedSettings, SweepSettings
from taxotune.storage.sweep_folder import SweepFolder

_Highlighting = (
    Annotated[int | float, Interval(ge=0, le=100)] | Literal["attention", "occlusion"] | None
)


@dataclass(frozen=True, kw_only=True)
class MemberConfig:
    family: FamilyName
    params: dict[str, Any] = field(default_factory=dict)
    revision: str | None = None
    revision_of: str | None = None
    """The encoder that `revision` pins. One that is edited in is not pinned."""
    threads: Count | None = None
    held_out_fold: Annotated[int, Ge(0)] | None = None
    highlights: dict[str, _Highlighting] = field(default_factory=UNMEASURED_HIGHLIGHTS.copy)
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

    @property
    def settings(self) -> SweepSettings:
        return SweepSettings(
            **{one.name: getattr(self, one.name) for one in fields(SharedSettings)}
        )


def read_config(
    given: Location | Mapping[str, Any], location: Location, label_map: Location | None
) -> Config:
    settings = dict(given) if isinstance(given, Mapping) else read_settings(given)
    config = validated(Config, settings | given_only({"label_map": label_map}), location)
    check_family(config.family, f"{location}: family")
    for member in config.other_members:
        check_family(member.family, f"{location}: other_members")
    return config


def dataset_of(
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
