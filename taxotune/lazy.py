"""A package's public names, each imported on first use, so that nothing loads what it lacks."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

from taxotune.errors import naming_missing_packages


def exported_lazily(package: str, modules: Mapping[str, tuple[str, ...]]) -> Callable[[str], Any]:
    """A module's `__getattr__`. `modules` has the names of each; one with none is itself public."""

    def find(name: str) -> Any:
        with naming_missing_packages():
            for module, names in modules.items():
                if name in names:
                    return getattr(import_module(f"{package}.{module}"), name)
                if name == module and not names:
                    return import_module(f"{package}.{module}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return find
