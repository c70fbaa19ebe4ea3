"""Commands that train models."""

from typing import Annotated, Any

from typer import Argument, Option

import taxotune
from taxotune.cli.flags import (
    Dir,
    console,
    say,
    with_flags,
)
from taxotune.datasets.options import flags_of
from taxotune.storage.settings import SweepSettings

_SETTINGS = flags_of(SweepSettings)


def _panel_of(setting: str) -> str:
    flag, _ = _SETTINGS[setting]
    return flag.panel


@with_flags({name: _SETTINGS[name] for name in sorted(_SETTINGS, key=_panel_of, reverse=True)})
def sweep(
    file: Annotated[
        str, Argument(metavar="FILE|SWEEP.yaml", help="Labelled texts, or a sweep file.")
    ],
    out: Annotated[str, Option(metavar="DIR", help="A new folder, or an s3:// or gs:// address.")],
    preset: Annotated[
        list[str] | None, Option(metavar="SWEEP.yaml", help="Settings to run on FILE; repeatable.")
    ] = None,
    resume: Annotated[
        bool, Option("--resume", help="If --out holds this sweep already, finish it.")
    ] = False,
    **settings: Any,
) -> None:
    """Search for the best model within a budget."""
    from taxotune.cli.views.sweep import follow

    settings |= {"preset": preset, "resume": resume}
    follow(lambda watch: taxotune.sweep(file, out, on_progress=watch, **settings), console())


@with_flags({name: _SETTINGS[name] for name in ("address", "cpus", "gpus")})
def resume(
    folder: Dir,
    budget: Annotated[str | None, Option(metavar="TIME", help="Add this much time.")] = None,
    trials: Annotated[int | None, Option(metavar="N", help="Add this many trials.")] = None,
    **settings: Any,
) -> None:
    """Finish a sweep that was cut short, or add to a finished one."""
    from taxotune.cli.views.sweep import follow

    more: dict[str, Any] = settings | {"budget": budget, "trials": trials}
    follow(lambda watch: taxotune.resume(folder, on_progress=watch, **more), console())


def train(
    config: Annotated[str, Argument(metavar="CONFIG.yaml", help="From `best`, or written by you.")],
    out: Annotated[str, Option(metavar="MODEL", help="A new folder.")],
    data: Annotated[str | None, Option(metavar="FILE", help="Train on this file instead.")] = None,
    label_map: Annotated[
        str | None, Option(metavar="FILE", help="Labels to rename or merge: columns from and to.")
    ] = None,
) -> None:
    """Train one config, without a search."""
    from taxotune.experiment.train import train_config

    trained = train_config(config, out, data, label_map)
    if trained.validation_score is not None:
        print(f"Validation {trained.metric}: {trained.validation_score:.3f}")
    say(f"Wrote the model to {out}")


def fetch(
    encoder: Annotated[
        list[str] | None, Option(metavar="NAME", help="Repeatable. Default: all default ones.")
    ] = None,
) -> None:
    """Download encoders beforehand, for nodes with no network."""
    for name in taxotune.fetch(encoder):
        print(f"Ready: {name}")
