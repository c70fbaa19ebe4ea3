"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import json
import sys
import warnings
from collections.abc import Callable
from importlib.metadata import version
from typing import Annotated, Any

import typer
from rich.console import Console
from typer import Argument, Option

import taxotune
from taxotune.cli.data_flags import with_data_flags

app = typer.Typer(
    help="Search for the best text classifier that your time budget allows.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode="markdown",
)

Dir = Annotated[str, Argument(metavar="DIR", help="A sweep's folder.")]
ModelDir = Annotated[str, Argument(metavar="MODEL", help="A model folder, such as DIR/model.")]
File = Annotated[
    str, Argument(metavar="FILE", help="CSV, Excel, Parquet, JSON, fastText or GermEval.")
]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Address = Annotated[str | None, Option(help="A Ray cluster, such as auto. Default: this machine.")]
TestFile = Annotated[
    str | None, Option(metavar="FILE", help="A labelled file that chooses nothing.")
]


def _console() -> Console:
    # Users' texts and labels pass through here, so nothing in them may be read as markup.
    return Console(markup=False, highlight=False, emoji=False, soft_wrap=True)


def _show(found: Any, view: Callable[[Any, Console], None], *, as_json: bool) -> None:
    if as_json:
        print(json.dumps(found, indent=1))
    else:
        view(found, _console())


def _print_version(asked: bool) -> None:
    if asked:
        print(version("taxotune"))
        raise typer.Exit


@app.callback()
def _main(
    _: Annotated[
        bool, Option("--version", is_eager=True, callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


@app.command()
@with_data_flags
def sweep(
    file: Annotated[
        str, Argument(metavar="FILE|SWEEP.yaml", help="Labelled texts, or a sweep file.")
    ],
    out: Annotated[str, Option(metavar="DIR", help="A new folder, or an s3:// or gs:// address.")],
    budget: Annotated[
        str | None, Option(metavar="TIME", help="Wall time in all. Default: 10m.")
    ] = None,
    trials: Annotated[int | None, Option(help="Stop after this many trials.")] = None,
    families: Annotated[
        str | None, Option(metavar="A,B", help="Such as svm,embedding,bert.")
    ] = None,
    encoder: Annotated[
        list[str] | None, Option(metavar="NAME", help="A hub name or a folder; repeat for more.")
    ] = None,
    preset: Annotated[
        list[str] | None, Option(metavar="SWEEP.yaml", help="Settings to run on FILE; repeatable.")
    ] = None,
    word_vectors: Annotated[
        str | None,
        Option(metavar="FILE", help="A fastText or GloVe text file."),
    ] = None,
    metadata_vectors: Annotated[
        str | None, Option(metavar="FILE", help="Vectors for the names in --metadata columns.")
    ] = None,
    metric: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="micro_f1 (default), macro_f1, weighted_f1, accuracy, level1.micro_f1, ...",
        ),
    ] = None,
    validation: Annotated[
        str | None, Option(metavar="FILE", help="Compare trials on this file.")
    ] = None,
    test: TestFile = None,
    folds: Annotated[int | None, Option(help="Cross-validate in this many folds.")] = None,
    seed: Annotated[int | None, Option(help="Default: 0.")] = None,
    no_ensemble: Annotated[bool, Option("--no-ensemble", help="Ship a single model.")] = False,
    max_predict_time: Annotated[
        str | None, Option(metavar="TIME", help="For one text, such as 5ms.")
    ] = None,
    address: Address = None,
    cpus: Annotated[int | None, Option(help="CPUs to use. Default: all.")] = None,
    gpus: Annotated[int | None, Option(help="GPUs to plan for. Default: all.")] = None,
    **options: Any,
) -> None:
    """Search for the best model within a budget."""
    settings = {**locals(), **options, "ensemble": False if no_ensemble else None}
    for name in ("file", "out", "no_ensemble", "options"):
        del settings[name]
    from taxotune.cli.sweep_view import follow

    follow(lambda watch: taxotune.sweep(file, out, on_progress=watch, **settings), _console())


@app.command()
def resume(
    folder: Dir,
    budget: Annotated[str | None, Option(metavar="TIME", help="Add this much time.")] = None,
    trials: Annotated[int | None, Option(help="Add this many trials.")] = None,
    address: Address = None,
) -> None:
    """Finish a sweep that was cut short, or add to a finished one."""
    from taxotune.cli.sweep_view import follow

    more: dict[str, Any] = {"budget": budget, "trials": trials, "address": address}
    follow(lambda watch: taxotune.resume(folder, on_progress=watch, **more), _console())


@app.command()
def status(folder: Dir) -> None:
    """Show a sweep's progress and leaders, also while it runs."""
    from taxotune.cli.progress_view import status_view

    found = taxotune.status(folder)
    _console().print(*found.notes, status_view(found), sep="\n")


@app.command()
def best(
    folder: Dir,
    family: Annotated[str | None, Option(metavar="NAME", help="Default: the leading one.")] = None,
) -> None:
    """Print the best config, ready for `train`."""
    print(taxotune.best(folder, family=family), end="")


@app.command()
def train(
    config: Annotated[str, Argument(metavar="CONFIG.yaml", help="From `best`, or written by you.")],
    out: Annotated[str, Option(metavar="MODEL", help="A new folder.")],
    data: Annotated[str | None, Option(metavar="FILE", help="Train on this file instead.")] = None,
) -> None:
    """Train one config, without a search."""
    taxotune.train(config, out, data=data)
    print(f"Wrote the model to {out}")


@app.command()
def report(folder: Dir) -> None:
    """Write the tables and the report anew, from what is stored."""
    result = taxotune.report(folder)
    print(f"{result}\nWrote {result.folder}/report.html and tables/")


@app.command()
def percentile(folder: Dir, as_json: AsJson = False) -> None:
    """Show how the attention percentile n was chosen, measuring it if need be."""
    from taxotune.cli.figure_views import show_percentile

    _show(taxotune.percentile(folder), show_percentile, as_json=as_json)


@app.command()
@with_data_flags
def predict(
    model: ModelDir,
    file: File,
    out: Annotated[str, Option(metavar="FILE", help=".jsonl, .csv, or .txt for GermEval answers.")],
    **options: Any,
) -> None:
    """Label every row of a file."""
    from taxotune.api.models import predict_to_file

    print(f"Wrote {predict_to_file(model, file, out, options):,} predictions to {out}")


@app.command()
@with_data_flags
def explain(
    model: ModelDir,
    file: File,
    out: Annotated[str, Option(metavar="FILE", help=".jsonl or .html.")],
    method: Annotated[
        str | None, Option(metavar="NAME", help="attention, self-attention, combined or occlusion.")
    ] = None,
    percentile: Annotated[
        float | None, Option(metavar="N", help="0 to 100. Default: as measured.")
    ] = None,
    top_words: Annotated[int | None, Option(metavar="M", help="For self-attention.")] = None,
    **options: Any,
) -> None:
    """Mark the words behind each prediction."""
    from taxotune.cli.figure_views import show_highlights

    records = taxotune.explain(
        model, file, out, method=method, percentile=percentile, top_words=top_words, **options
    )
    show_highlights(records, _console())
    print(f"Wrote {len(records):,} explanations to {out}")


@app.command()
@with_data_flags
def evaluate(model: ModelDir, file: File, as_json: AsJson = False, **options: Any) -> None:
    """Score a model on a labelled file."""
    from taxotune.cli.figure_views import show_scores

    _show(taxotune.evaluate(model, file, **options), show_scores, as_json=as_json)


@app.command()
@with_data_flags
def score(
    gold: Annotated[str, Argument(metavar="GOLD", help="A labelled file, or GermEval answers.")],
    answers: Annotated[str, Argument(metavar="ANSWERS", help="JSON Lines, or GermEval answers.")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Score any system's predictions."""
    from taxotune.cli.figure_views import show_scores

    _show(taxotune.score(gold, answers, **options), show_scores, as_json=as_json)


@app.command()
@with_data_flags
def inspect(file: File, test: TestFile = None, as_json: AsJson = False, **options: Any) -> None:
    """Show how a file is read, and what in it would spoil a result."""
    from taxotune.cli.inspection_view import show_inspection

    _show(taxotune.inspect(file, test=test, **options), show_inspection, as_json=as_json)


def run() -> None:
    warnings.showwarning = lambda message, *_: print(message, file=sys.stderr)
    try:
        app(prog_name="taxotune")
    except (taxotune.InputError, taxotune.SweepError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, taxotune.InputError) else 1)
