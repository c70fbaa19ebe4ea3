"""What reaches a user as a message instead of a traceback."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

KEY_IN_A_URI = re.compile(r"(?<=://)([^/:@\s]+):([^@\s?]*)@")


def without_keys(text: object) -> str:
    """As in s3://KEY:SECRET@bucket."""
    return KEY_IN_A_URI.sub("", str(text))


class ShownToUsers(Exception):
    """Messages quote what the user typed, and end up in logs."""

    def __init__(self, message: object = "") -> None:
        super().__init__(without_keys(message))


class InputError(ShownToUsers, ValueError):
    """A file, option or folder is wrong. The message names the place and the fix."""


class SweepError(ShownToUsers, RuntimeError):
    """The input was fine, yet the search produced no model that may ship."""


class WorseModel(ShownToUsers, AssertionError):
    """`compare(fail_if_worse=True)` found a loss. `comparison` is what it would have returned."""

    def __init__(self, message: object = "", comparison: dict[str, Any] | None = None) -> None:
        super().__init__(message)
        self.comparison = comparison


class Note(ShownToUsers, UserWarning):
    """Something that the user should know. From a trial, it reaches the notes of the sweep."""


class NoLabels(InputError):
    """The source is sound, and holds texts alone."""


class MissingPackage(InputError, ImportError):
    """What was asked for needs more than is installed, as it may with taxotune-slim."""


@contextmanager
def naming_missing_packages() -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        module = (error.name or "taxotune").partition(".")[0]
        if module == "taxotune":
            raise
        package = {"sklearn": "scikit-learn"}.get(module, module)
        message = f"This needs {package}, which is not installed."
        if module in ("torch", "transformers"):
            message += " A model runs without it after `taxotune export`."
        if module in ("pandas", "pyarrow"):
            message += f" To use a model, `pip install {module}` is enough."
        message += (
            " For every command, install the package taxotune in place of taxotune-slim: "
            "`pip install PATH` or `pip install git+URL`, with the folder or URL of its repository."
        )
        raise MissingPackage(message) from error


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> InputError:
    choices = list(valid)
    by_case = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), by_case, n=1)
    hint = f" Did you mean {by_case[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")
