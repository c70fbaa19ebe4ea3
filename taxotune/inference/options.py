"""What `predict` can be asked for beside each row's labels.

Each option is declared here alone: its flag, its keyword and its field in the server's request
follow from the field. `--help` imports this, so it imports nothing heavy.
"""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Annotated, Any, NamedTuple, get_args

from taxotune.datasets.options import Flag
from taxotune.errors import InputError

_PANEL = "Options"


@dataclass(frozen=True)
class Bounds:
    """The numbers that an option takes."""

    in_words: str
    at_least: float | None = None
    above: float | None = None
    below: float | None = None

    def hold(self, value: Any) -> bool:
        return (
            (self.at_least is None or value >= self.at_least)
            and (self.above is None or value > self.above)
            and (self.below is None or value < self.below)
        )


@dataclass(frozen=True, kw_only=True)
class PredictOptions:
    top_k: Annotated[
        int | None,
        Flag("K", "Add each row's K likeliest labels.", panel=_PANEL),
        Bounds("a whole number of at least 1", at_least=1),
    ] = None
    precision: Annotated[
        float | None,
        Flag("P", "Accept only rows that are right at this rate, such as 0.95.", panel=_PANEL),
        Bounds("between 0 and 1, such as 0.95", above=0, below=1),
    ] = None

    def __post_init__(self) -> None:
        for name, declared in PREDICT_OPTIONS.items():
            value = getattr(self, name)
            if value is None or declared.bounds is None:
                continue
            number = Integral if int in get_args(declared.kind) else Real
            if not (isinstance(value, number) and declared.bounds.hold(value)):
                flag = "--" + name.replace("_", "-")
                raise InputError(f"{flag} is {value!r}, but must be {declared.bounds.in_words}.")


class Declaration(NamedTuple):
    default: Any
    kind: Any
    flag: Flag
    bounds: Bounds | None = None


PREDICT_OPTIONS = {
    field.name: Declaration(field.default, *get_args(field.type))
    for field in fields(PredictOptions)
}


def split_keywords(keywords: Mapping[str, Any]) -> tuple[PredictOptions, dict[str, Any]]:
    """The options of `predict`, and the other keywords, which say how to read the source."""
    own = {name: value for name, value in keywords.items() if name in PREDICT_OPTIONS}
    others = {name: value for name, value in keywords.items() if name not in own}
    return PredictOptions(**own), others


def check_precision(precision: float | None) -> None:
    """For the commands that share this one option with `predict`."""
    PredictOptions(precision=precision)
