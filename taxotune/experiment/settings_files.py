"""Reading settings from sweep files and configs, and saying what is wrong with them."""

from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from taxotune.classifiers.families import family_named
from taxotune.datasets.formats.rasa import is_rasa_file
from taxotune.datasets.options import PATH, DataOptions, as_stored, flags_of, names_with
from taxotune.errors import InputError, unknown_name
from taxotune.storage.folder import FORMAT, Location, check_format
from taxotune.storage.settings import SharedSettings, SweepSettings, System, listed
from taxotune.storage.yaml_files import read_yaml

S = TypeVar("S", bound=SharedSettings)


def is_settings_file(source: object) -> bool:
    if not isinstance(source, str | Path) or not str(source).lower().endswith((".yaml", ".yml")):
        return False
    return not is_rasa_file(source)


def read_settings(location: Location) -> dict[str, Any]:
    """A sweep file or a config. Its paths are relative to its own folder."""
    given = {str(key).replace("-", "_"): value for key, value in read_yaml(location).items()}
    check_format(given.get("format", FORMAT), str(location))
    beside = Path(location).parent
    for name in names_with(PATH, SweepSettings):
        key = name.rstrip("_")
        if isinstance(given.get(key), str) and "://" not in given[key]:
            given[key] = str(beside / Path(given[key]).expanduser())
    if "encoder" in given:
        names: Any = listed(given["encoder"])
        given["encoder"] = [str(beside / n) if (beside / str(n)).is_dir() else n for n in names]
    return given


def validated(kind: type[S], given: dict[str, Any], origin: object = None) -> S:
    prefix = f"{origin}: " if origin else ""
    # Python reserves the word, so its keyword and field have an underscore.
    given = {"from_" if name == "from" else name: value for name, value in given.items()}
    given |= {name: as_stored(name, given[name]) for name in flags_of(DataOptions) if name in given}
    try:
        settings = TypeAdapter(kind).validate_python(given)
    except ValidationError as failure:
        error = failure.errors()[0]
        key, *inner = (str(part) for part in error["loc"] if part != "[key]")
        known = [field.name.rstrip("_") for field in fields(System if inner else kind)]
        key = ".".join([key, *inner]) if key == "systems" else key
        if error["type"] == "unexpected_keyword_argument":
            raise InputError(f"{prefix}{unknown_name('setting', key, known)}") from None
        cause = error.get("ctx", {}).get("error") or f"{error['msg']}, not {error['input']!r}."
        raise InputError(f"{prefix}{key}: {cause}") from None
    if isinstance(settings, SweepSettings):
        check_names(settings, prefix)
    return settings


def check_family(name: str, place: str) -> None:
    try:
        family_named(name)
    except InputError as error:
        raise InputError(f"{place}: {error}") from error


def check_names(settings: SweepSettings, prefix: str) -> None:
    for name, system in settings.systems.items():
        check_family(system.family, f"{prefix}systems.{name}.family")
    for key, names in {"families": settings.families, "space": settings.space}.items():
        for name in names:
            if name in settings.systems:
                continue
            try:
                check_family(name, f"{prefix}{key}")
            except InputError:
                if not settings.systems:
                    raise
                unknown = unknown_name("system", name, settings.systems)
                raise InputError(f"{prefix}{key}: {unknown}") from None
