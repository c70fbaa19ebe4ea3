"""What reaches a user as a message instead of a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """A file, option or folder is wrong. The message names the place and the fix."""


class SweepError(RuntimeError):
    """The input was fine, yet the search produced no model."""


class Note(UserWarning):
    """Something that the user should know. From a trial, it reaches the notes of the sweep."""


def unknown_name(kind: str, name: str, valid: Iterable[str]) -> InputError:
    choices = list(valid)
    by_case = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), by_case, n=1)
    hint = f" Did you mean {by_case[nearest[0]]!r}?" if nearest else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Choose from: {', '.join(choices)}.")
