"""Scoring a model, any system's predictions, or two models against each other."""

from typing import Any

from taxotune.analysis.answers import score_file
from taxotune.analysis.evaluation import evaluate_model
from taxotune.analysis.gate import compare_models
from taxotune.analysis.training_texts import Sources
from taxotune.datasets.formats.files import rereadable
from taxotune.datasets.reading import Source
from taxotune.metrics.functions import MetricFunction
from taxotune.storage.folder import Location
from taxotune.storage.keywords import options_with
from taxotune.storage.settings import known_metric


def evaluate(
    model: Location,
    data: Source,
    *,
    precision: float | None = None,
    trained_on: Sources = None,
    include_seen: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Every metric on a labelled file: overall, under `levels`, and under `categories`.

    Rows that repeat a training text are left out, unless `include_seen`. A model that lies in its
    sweep knows those texts. For any other, `trained_on` gives them, as files or sweep folders.
    """
    return evaluate_model(
        model, data, options, precision=precision, trained_on=trained_on, include_seen=include_seen
    )


def score(gold: Location, answers: Location, **options: Any) -> dict[str, Any]:
    """Score any system's predictions: a GermEval answer file, or JSON Lines as `predict` writes."""
    return score_file(rereadable(gold), rereadable(answers), options_with(options))


def compare(
    model_a: Location,
    model_b: Location,
    data: Source,
    *,
    metric: str | MetricFunction | None = None,
    precision: float | None = None,
    fail_if_worse: bool = False,
    trained_on: Sources = None,
    include_seen: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Two models on one labelled file. `difference` is b's score less a's, with its `interval`.

    The `verdict` is "worse" after a loss beyond noise on all rows, on those whose labels both
    models know or, with `precision`, in what they accept. With `fail_if_worse` that raises
    `WorseModel`, an `AssertionError`. Training texts are left out, as by `evaluate`.
    """
    return compare_models(
        model_a,
        model_b,
        data,
        options,
        metric_name=known_metric(metric or "micro_f1"),
        precision=precision,
        fail_if_worse=fail_if_worse,
        trained_on=trained_on,
        include_seen=include_seen,
    )
