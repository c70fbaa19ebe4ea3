"""Reading settings from sweep files and configs, and saying what is wrong with them."""

from pathlib import Path
from typing import Any, TypeVar

from pydantic import ValidationError

from taxotune.errors import InputError, unknown_name
from taxotune.store.folder import FORMAT, Location, check_format
from taxotune.store.yaml_files import read_yaml
from taxotune.tuning.settings import SharedSettings, SweepSettings, System, flags_of, listed

S = TypeVar("S", bound=SharedSettings)


def is_settings_file(source: object) -> bool:
    return isinstance(source, str | Path) and str(source).lower().endswith((".yaml", ".yml"))


def read_settings(location: Location) -> dict[str, Any]:
    """A sweep file or a config. Its paths are relative to its own folder."""
    given = {str(key).replace("-", "_"): value for key, value in read_yaml(location).items()}
    check_format(given.get("format", FORMAT), str(location))
    beside = Path(location).parent
    files = [name for name, flag in flags_of(SweepSettings).items() if flag.metavar == "FILE"]
    for key in ("data", *files):
        if isinstance(given.get(key), str):
            given[key] = str(beside / Path(given[key]).expanduser())
    if "encoder" in given:
        names: Any = listed(given["encoder"])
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
