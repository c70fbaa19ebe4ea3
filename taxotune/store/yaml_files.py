"""Sweep files and configs as YAML, within limits that no real one comes near."""

import os
from typing import Any

import yaml

from taxotune.errors import InputError
from taxotune.store.folder import Folder, Location

_LARGEST_BYTES = 1_000_000
_DEEPEST = 20
_MOST_VALUES = 200_000


def folder_and_name(location: Location) -> tuple[Folder, str]:
    folder = Folder.at(location)
    path, mark, options = folder.uri.partition("?") if folder.is_remote else (folder.uri, "", "")
    parent, name = os.path.split(path)
    return Folder(f"{parent}{mark}{options}"), name


def read_yaml(location: Location) -> dict[Any, Any]:
    folder, name = folder_and_name(location)
    try:
        content = folder.read(name, most=_LARGEST_BYTES + 1)
        if len(content) > _LARGEST_BYTES:
            raise InputError(f"{location} is over the limit of 1 MB for a sweep file or config.")
        _check_shape(content, location)
        settings = yaml.safe_load(content)
    except FileNotFoundError:
        raise InputError(f"{location} does not exist. Check the path.") from None
    except (OSError, yaml.YAMLError) as error:
        raise InputError(
            f"{location} is no readable YAML: {' '.join(str(error).split())}"
        ) from None
    if not isinstance(settings, dict):
        raise InputError(f"{location} must hold settings as `key: value` lines.")
    return settings


def _check_shape(content: bytes, location: Location) -> None:
    """Count values as aliases would unfold them, without building any."""
    values, opened, anchored = 0, list[tuple[str | None, int]](), dict[str | None, int]()
    for event in yaml.parse(content, yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            anchored[anchor] = values - before
        values += anchored.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > _DEEPEST or values > _MOST_VALUES:
            raise InputError(
                f"{location} is over the limit of {_DEEPEST} levels of nesting "
                f"or {_MOST_VALUES:,} values."
            )


def yaml_text(settings: dict[str, Any]) -> str:
    return yaml.safe_dump(settings, sort_keys=False, allow_unicode=True)
