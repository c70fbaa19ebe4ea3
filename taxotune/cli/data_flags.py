"""The data options, declared once for every command that reads a file."""

import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

_FLAGS: dict[str, tuple[Any, str, str]] = {
    "text": (list[str], "COLUMN", "A text column; repeat for more. Default: text."),
    "label": (str, "COLUMN", "The label column. Default: label."),
    "levels": (str, "A,B,C", "A label column for each level, top first."),
    "one_hot": (str, "GLOB", "The 0/1 columns that are labels, such as 'label_*'."),
    "label_separator": (str, "TEXT", "Between the labels in a cell. Default: |"),
    "path_separator": (str, "TEXT", "Between the levels of a label. Default: >"),
    "hierarchy": (str, "FILE", "Lines of parent, tab, child."),
    "metadata": (list[str], "COLUMN", "Names, codes, dates or numbers; repeat for more."),
    "rationale": (str, "COLUMN", "Character spans that people marked as the reason."),
    "no_header": (bool, "", "There is no header; columns are named 1, 2, ..."),
    "encoding": (str, "NAME", "Overrule the detected encoding."),
    "delimiter": (str, "CHAR", "Overrule the detected delimiter."),
    "quote": (str, "CHAR", "Overrule the detected quote."),
    "sheet": (str, "NAME", "The Excel sheet to read."),
}


def with_data_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Show Typer a flag for each data option, in place of the command's `**options`."""
    signature = inspect.signature(command)
    parameters = list(signature.parameters.values())[:-1]
    for name, (kind, metavar, purpose) in _FLAGS.items():
        flag = typer.Option(
            f"--{name.replace('_', '-')}",
            metavar=metavar,
            help=purpose,
            rich_help_panel="Data options",
        )
        annotation = Annotated[kind | None, flag]  # type: ignore[valid-type]
        parameters.append(
            inspect.Parameter(
                name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
            )
        )
    command.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command
