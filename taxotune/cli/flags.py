"""Flags from the declarations of options, and the arguments that many commands share."""

import inspect
import json
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Annotated, Any

from rich.console import Console
from typer import Argument, Option

from taxotune.datasets.options import DataOptions, Flag, flags_of
from taxotune.errors import without_keys
from taxotune.inference.options import PREDICT_OPTIONS

Command = Callable[..., None]

Dir = Annotated[str, Argument(metavar="DIR", help="A sweep's folder.")]
ModelDir = Annotated[str, Argument(metavar="MODEL", help="A model folder, such as DIR/model.")]
File = Annotated[
    str, Argument(metavar="FILE", help="A table, a labelling tool's export, or a folder.")
]
CsvOut = Annotated[str, Option(metavar="FILE", help="A .csv file.")]
Encoders = Annotated[
    list[str] | None, Option(metavar="NAME", help="A sentence encoder; repeat for more.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
_PRECISION = PREDICT_OPTIONS["precision"].flag
Precision = Annotated[float | None, Option(metavar=_PRECISION.metavar, help=_PRECISION.help)]
Force = Annotated[
    bool, Option("--force", help="Replace --out even if someone may have worked in it.")
]
TrainedOn = Annotated[
    list[str] | None,
    Option(metavar="FILE|DIR", help="Training texts, or their sweep, for a model away from it."),
]
IncludeSeen = Annotated[
    bool, Option("--include-seen", help="Also score the rows that repeat training texts.")
]


def console() -> Console:
    # Users' texts and labels pass through here, so nothing in them may be read as markup.
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(line: str) -> None:
    """For a line that quotes an address as the user gave it."""
    print(without_keys(line))


def show(found: Any, view: Callable[[Any, Console], None], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(found, indent=1))
    else:
        view(found, console())


def with_flags(
    declared: Mapping[str, tuple[Flag, Any]], kinds: Mapping[str, Any] | None = None
) -> Callable[[Command], Command]:
    """Show Typer these flags in place of the command's `**options`, which gets those given.

    A value arrives as text, unless `kinds` has a type for it.
    """
    switches = {
        name: default for name, (_, default) in declared.items() if isinstance(default, bool)
    }
    added = [
        _parameter(name, flag, default, (kinds or {}).get(name))
        for name, (flag, default) in declared.items()
    ]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def with_switches_set(**given: Any) -> None:
            switched = {name: not on if given[name] else None for name, on in switches.items()}
            command(**given | switched)

        own = list(inspect.signature(command).parameters.values())[:-1]
        return _showing(with_switches_set, own + added)

    return decorate


def with_device(command: Command) -> Command:
    """For a command that runs a model."""
    flag = Flag(
        "auto|cpu|cuda", "Where neural models run. Default: a GPU that works.", panel="Hardware"
    )

    @wraps(command)
    def on_device(device: str | None, **given: Any) -> None:
        from taxotune.classifiers.devices import running_on

        with running_on(device):
            command(**given)

    own = inspect.signature(command).parameters.values()
    return _showing(on_device, [*own, _parameter("device", flag, None, None)])


def _showing(command: Command, parameters: list[inspect.Parameter]) -> Command:
    """Typer reads both the signature and the annotations."""
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _parameter(name: str, flag: Flag, default: Any, kind: Any) -> inspect.Parameter:
    prefix = "--no-" if default is True else "--"
    spelling = prefix + name.rstrip("_").replace("_", "-")
    option = Option(
        spelling, metavar=flag.metavar or None, help=flag.help, rich_help_panel=flag.panel
    )
    is_switch = isinstance(default, bool)
    if is_switch:
        kind = bool
    elif kind is None:
        kind = (list[str] if flag.repeatable else str) | None
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=False if is_switch else None,
        annotation=Annotated[kind, option],
    )


with_data_flags = with_flags(flags_of(DataOptions))
with_predict_flags = with_flags(
    {name: (one.flag, one.default) for name, one in PREDICT_OPTIONS.items()}
    | flags_of(DataOptions),
    kinds={name: one.kind for name, one in PREDICT_OPTIONS.items()},
)
