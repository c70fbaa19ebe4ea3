"""Reading settings from sweep files and configs, and saying what is wrong with them."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from functools import reduce
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from taxotune.classifiers.families import family_named, name_of_family
from taxotune.datasets.formats.rasa import is_rasa_file
from taxotune.datasets.options import PATH, DataOptions, as_stored, flags_of, names_with
from taxotune.datasets.reading import Source
from taxotune.errors import InputError, unknown_name
from taxotune.storage.folder import FORMAT, Location, check_format
from taxotune.storage.keywords import given_only, overruled
from taxotune.storage.settings import SharedSettings, SweepSettings, System, listed
from taxotune.storage.yaml_files import read_yaml

SOURCES = ("data", "validation", "test", "unlabelled", "descriptions")
S = TypeVar("S", bound=SharedSettings)


def is_settings_file(source: object) -> bool:
    if not isinstance(source, str | Path) or not str(source).lower().endswith((".yaml", ".yml")):
        return False
    return not is_rasa_file(source)


def read_settings(location: Location) -> dict[str, Any]:
    """A sweep file or a config. Its paths are relative to its own folder."""
    given = read_yaml(location)
    check_format(given.get("format", FORMAT), str(location))
    return with_paths_from(Path(location).parent, given)


def with_paths_from(beside: Path, written: Mapping[Any, Any]) -> dict[str, Any]:
    given = {str(key).replace("-", "_"): value for key, value in written.items()}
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
    given = _with_classes_named(given)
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


def _with_classes_named(given: dict[str, Any]) -> dict[str, Any]:
    """In Python, a family may be given as its class."""

    def named(family: Any) -> Any:
        return name_of_family(family) if isinstance(family, type) else family

    given = dict(given)
    if "family" in given:
        given["family"] = named(given["family"])
    if isinstance(given.get("families"), type | list | tuple):
        families: Any = listed(given["families"])
        given["families"] = list(map(named, families))
    if isinstance(given.get("space"), dict):
        given["space"] = {named(family): ranges for family, ranges in given["space"].items()}
    return given


Presets = Location | Sequence[Location] | None


def gathered(
    data: Source, keywords: Mapping[str, Any], preset: Presets = None
) -> tuple[dict[str, Any], dict[str, Any], str]:
    """The settings of files and keywords together, the sources that were given, and the files.

    `data` is a source or a sweep file. Keywords win over that file, and it over `preset`.
    """
    origin = data if is_settings_file(data) else None
    presets = [preset] if isinstance(preset, str | PathLike) else preset or []
    files = [str(file) for file in (*presets, origin) if file]
    given: dict[str, Any] = reduce(overruled, map(read_settings, files), {})
    sources = {name: keywords.get(name) for name in SOURCES} | {"data": None if origin else data}
    # The stored settings name each file. A DataFrame has no name.
    names = {
        name: source if isinstance(source, str | PathLike | None) else "(DataFrame)"
        for name, source in sources.items()
    }
    given = overruled(given, given_only({**keywords, **names}))
    if "data" not in given:
        raise InputError(
            f"{origin} names no data. Add a line `data: FILE`, or run "
            f"`taxotune sweep FILE --preset {origin}`."
        )
    return given, sources, " with ".join(files)


def sources_of(settings: SweepSettings, given: Mapping[str, Any]) -> list[Any]:
    """In the order of `read_dataset`."""
    return [getattr(settings, name) if given[name] is None else given[name] for name in SOURCES]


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
