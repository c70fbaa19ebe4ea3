"""Sweep files and configs as YAML, within limits that no real one comes near."""

import re
from typing import Any

import yaml

from taxotune.errors import InputError
from taxotune.storage.folder import Location, folder_and_name

_LARGEST_BYTES = 1_000_000
_DEEPEST = 20
_MOST_VALUES = 200_000
# YAML reads 010 as 8, and 1:30 as 90.
_NOT_DECIMAL = re.compile(r"[-+]?(0[0-7_]+|.*:.*)")
_QUOTE = "Correct it, or put it in quotes."


class _StrictLoader(yaml.SafeLoader):
    """It refuses, with the line, what YAML would silently take for something else."""

    def construct_object(self, node: yaml.Node, deep: bool = False) -> Any:
        is_number = node.tag.endswith((":int", ":float")) and isinstance(node.value, str)
        if is_number and _NOT_DECIMAL.fullmatch(node.value):
            raise _refusal(f"{node.value} is no decimal number to YAML. {_QUOTE}", node)
        try:
            return super().construct_object(node, deep)
        except ValueError as error:
            raise _refusal(f"{node.value} cannot be read ({error}). {_QUOTE}", node) from None

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            name = str(key.value).replace("-", "_")
            if name in seen:
                raise _refusal(f"{key.value} is given twice. Keep one.", key)
            seen.add(name)
        return super().construct_mapping(node, deep)


def _refusal(problem: str, node: yaml.Node) -> yaml.YAMLError:
    return yaml.YAMLError(f"line {node.start_mark.line + 1}: {problem}")


def read_yaml(location: Location) -> dict[Any, Any]:
    folder, name = folder_and_name(location)
    try:
        content = folder.read(name, most=_LARGEST_BYTES + 1)
        if len(content) > _LARGEST_BYTES:
            raise InputError(f"{location} is over the limit of 1 MB for a sweep file or config.")
        _check_shape(content, location)
        settings = yaml.load(content, _StrictLoader)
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
    values = 0
    opened: list[tuple[str | None, int]] = []
    anchored: dict[str | None, int] = {}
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
