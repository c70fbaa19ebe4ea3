"""The command line. Each command imports what it needs when it runs, so that `--help` is quick."""

import io
import sys
import warnings
from importlib.metadata import distributions
from typing import Annotated, Any

import typer
from typer import Option
from typer.core import TyperCommand, TyperGroup

import taxotune
from taxotune.cli import (
    benchmarking,
    deploying,
    evaluating,
    inspecting,
    labelling,
    predicting,
    results,
    searching,
    serving,
    zero_shot,
)
from taxotune.cli.flags import Command, with_device
from taxotune.errors import naming_missing_packages, without_keys


def _without_types(parameters: list[Any]) -> list[Any]:
    """Typer would print `<bool>` beside a flag, as if it took a value."""
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""
    return parameters


class _Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx))


class _Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_types(super().get_params(ctx))


_PACKAGES = ("taxotune", "taxotune-slim")

app = typer.Typer(
    cls=_Group,
    help="Search for the best text classifier that your time budget allows.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)


def _print_version(asked: bool) -> None:
    if asked:
        installed = (one for name in _PACKAGES for one in distributions(name=name))
        print(next(installed).version)
        raise typer.Exit


@app.callback()
def _main(
    _: Annotated[
        bool, Option("--version", is_eager=True, callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


_PANELS: dict[str, list[Command]] = {
    "Find a model": [
        searching.sweep,
        searching.resume,
        results.status,
        results.report,
        results.best,
        searching.train,
        results.percentile,
        benchmarking.benchmark,
        searching.fetch,
    ],
    "Use a model": [predicting.predict, predicting.explain, evaluating.evaluate, evaluating.score],
    "Ship a model": [deploying.export, deploying.distill, serving.serve],
    "Improve the data": [
        inspecting.inspect,
        zero_shot.label,
        labelling.audit,
        labelling.suggest,
        evaluating.compare,
    ],
}
_RUN_NO_MODEL = ("status", "best", "score", "inspect", "fetch")
for _task, _commands in _PANELS.items():
    for _command in _commands:
        _shown = _command if _command.__name__ in _RUN_NO_MODEL else with_device(_command)
        app.command(cls=_Command, rich_help_panel=_task)(_shown)


def run() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Under an ASCII locale, a text with an accent must not end the command.
        sys.stdout.reconfigure(errors="backslashreplace")
    warnings.showwarning = lambda message, *_: print(message, file=sys.stderr)
    try:
        with naming_missing_packages():
            app(prog_name="taxotune")
    except (taxotune.InputError, taxotune.SweepError, OSError) as error:
        print(f"Error: {without_keys(error)}", file=sys.stderr)
        sys.exit(2 if isinstance(error, taxotune.InputError) else 1)
