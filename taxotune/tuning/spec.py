"""The settings of a sweep, as flags and sweep files give them."""

import os
import re
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    create_model,
)

from taxotune.corpus.options import DataOptions
from taxotune.errors import InputError, unknown_name
from taxotune.scoring.metrics import Metric
from taxotune.store.folder import FORMAT, Location, check_format
from taxotune.store.model_folder import options_from_json
from taxotune.store.records import BASELINE, ENSEMBLE
from taxotune.store.yaml_files import read_yaml
from taxotune.trainables.families import family_named

DEFAULT_BUDGET = 600.0
VECTOR_FILES = ("word_vectors", "metadata_vectors")
_UNITS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}
_AMOUNT = r"(\d+(?:\.\d+)?)\s*(ms|sec|s|min|m|h|d)\s*"


def parse_duration(given: object) -> float:
    text = f"{given:f}" if isinstance(given, float) else str(given).strip().lower()
    text += "s" * text.replace(".", "", 1).isdigit()
    parts = re.findall(_AMOUNT, text) if re.fullmatch(f"({_AMOUNT})+", text) else []
    seconds = sum(float(amount) * _UNITS[unit] for amount, unit in parts)
    if not seconds:
        raise InputError(f"{given!r} is no length of time. Write it like 90s, 10m or 1h30m.")
    return seconds


def _listed(given: object) -> object:
    return given if isinstance(given, list | tuple) else [given]


def _comma_separated(given: object) -> object:
    return [part.strip() for part in given.split(",")] if isinstance(given, str) else given


def _cluster_address(address: str | None) -> str | None:
    """Inside `ray job submit`, the job's own cluster is meant."""
    if address and address.startswith(("ray://", "http://", "https://")):
        raise InputError(
            "a sweep runs on a node of its cluster. Start it there, with `ray exec` or "
            "`ray job submit`, and give --address auto."
        )
    return address or ("auto" if "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ else None)


def _known_family(name: str) -> str:
    family_named(name.casefold())
    return name.casefold()


def _known_family_or_system(name: str, so_far: ValidationInfo) -> str:
    systems = so_far.data.get("systems", {})
    try:
        return name.casefold() if name.casefold() in systems else _known_family(name)
    except InputError:
        if systems:
            raise unknown_name("system", name, systems) from None
        raise


def _system_name(name: str) -> str:
    # It names files, also where letter case does not tell them apart.
    if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name) or name in (BASELINE, ENSEMBLE):
        raise InputError(
            f"{name!r} cannot name a system. Use up to 40 lower-case letters, digits and dashes, "
            f"other than {BASELINE} and {ENSEMBLE}."
        )
    return name


def _known_metric(name: str) -> str:
    Metric.parse(name.casefold())
    return name.casefold()


Duration = Annotated[float, BeforeValidator(parse_duration)]
Repeatable = Annotated[tuple[str, ...], BeforeValidator(_listed)]
FamilyName = Annotated[str, AfterValidator(_known_family)]
Searchable = Annotated[str, AfterValidator(_known_family_or_system)]
Count = Annotated[int, Field(ge=1)]


_LIST_OPTIONS = {
    "text": Repeatable,
    "metadata": Repeatable,
    "levels": Annotated[tuple[str, ...], BeforeValidator(_comma_separated)],
}
_OPTIONS: Any = {
    f.name: (_LIST_OPTIONS.get(f.name, f.type), f.default) for f in fields(DataOptions)
}


class Settings(create_model("Options", **_OPTIONS)):  # type: ignore[misc]
    """What sweeps and configs share: the data, how to read it, and how to judge a model."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True)

    format: int = FORMAT
    data: str | None = None
    word_vectors: str | None = None
    metadata_vectors: str | None = None
    metric: Annotated[str, AfterValidator(_known_metric)] = "micro_f1"
    folds: Annotated[int, Field(ge=2, le=100)] | None = None
    seed: Annotated[int, Field(ge=0, lt=2**31)] = 0

    @property
    def options(self) -> DataOptions:
        return options_from_json(self.model_dump())


class System(BaseModel):
    """A family under a name of its own: `space` says what it is, and `start` how it was set."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    family: FamilyName
    space: dict[str, Any] = {}
    start: dict[str, Any] = {}


class Spec(Settings):
    validation: str | None = None
    test: str | None = None
    test_share: Annotated[float, Field(ge=0.05, le=0.5)] | None = None
    systems: dict[Annotated[str, AfterValidator(_system_name)], System] = Field(default={})
    families: Annotated[tuple[Searchable, ...], BeforeValidator(_comma_separated)] = ()
    encoder: Repeatable = ()
    budget: Duration | None = None
    trials: Count | None = None
    space: dict[Searchable, dict[str, Any]] = Field(default={})
    ensemble: bool = True
    max_predict_time: Duration | None = None
    address: Annotated[
        str | None, AfterValidator(_cluster_address), Field(validate_default=True)
    ] = None
    cpus: Count | None = None
    gpus: Annotated[int, Field(ge=0)] | None = None
    cpus_per_trial: Count | None = None
    trials_per_gpu: Count | None = None
    checkpoint_every: Duration = 60.0
    trial_timeout: Duration | None = None
    loggers: Annotated[tuple[Literal["tensorboard", "mlflow"], ...], BeforeValidator(_listed)] = ()

    @property
    def named(self) -> tuple[str, ...]:
        """The families or systems that the user asked for."""
        return tuple(dict.fromkeys(self.families or self.systems))

    def system(self, name: str) -> System:
        return self.systems.get(name) or System(family=name)


S = TypeVar("S", bound=Settings)


def is_settings_file(source: object) -> bool:
    return isinstance(source, str | Path) and str(source).lower().endswith((".yaml", ".yml"))


def read_settings(location: Location) -> dict[str, Any]:
    """A sweep file or a config. Its paths are relative to its own folder."""
    given = {str(key).replace("-", "_"): value for key, value in read_yaml(location).items()}
    check_format(given.get("format", FORMAT), str(location))
    beside = Path(location).parent
    for key in ("data", "validation", "test", "hierarchy", *VECTOR_FILES):
        if isinstance(given.get(key), str):
            given[key] = str(beside / Path(given[key]).expanduser())
    if "encoder" in given:
        names: Any = _listed(given["encoder"])
        given["encoder"] = [str(beside / n) if (beside / str(n)).is_dir() else n for n in names]
    return given


def validated(kind: type[S], given: dict[str, Any], origin: object = None) -> S:
    prefix = f"{origin}: " if origin else ""
    try:
        return kind.model_validate(given)
    except ValidationError as failure:
        error = failure.errors()[0]
        key, *inner = (str(part) for part in error["loc"] if part != "[key]")
        known = (System if inner else kind).model_fields
        key = ".".join([key, *inner]) if key == "systems" else key
        if error["type"] == "extra_forbidden":
            raise InputError(f"{prefix}{unknown_name('setting', key, known)}") from None
        cause = error.get("ctx", {}).get("error") or f"{error['msg']}, not {error['input']!r}."
        raise InputError(f"{prefix}{key}: {cause}") from None
