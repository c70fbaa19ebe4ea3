"""Reading settings from sweep files and configs, and saying what is wrong with them."""

from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from taxotune.datasets.formats.rasa import is_rasa_file
from taxotune.datasets.options import DataOptions, as_stored, flags_of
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
    declared = flags_of(SweepSettings).items()
    paths = [name.rstrip("_") for name, (flag, _) in declared if flag.metavar in ("FILE", "DIR")]
    for key in ("data", *paths):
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
        return TypeAdapter(kind).validate_python(given)
    except ValidationError as failure:
        error = failure.errors()[0]
        key, *inner = (str(part) for part in error["loc"] if part != "[key]")
        known = [field.name.rstrip("_") for field in fields(System if inner else kind)]
        key = ".".join([key, *inner]) if key == "systems" else key
        if error["type"] == "unexpected_keyword_argument":
            raise InputError(f"{prefix}{unknown_name('setting', key, known)}") from None
        cause = error.get("ctx", {}).get("error") or f"{error['msg']}, not {error['input']!r}."
        raise InputError(f"{prefix}{key}: {cause}") from None
