"""Commands that need files and no model."""

from typing import Any

from taxotune.analysis.answers import score_answers, score_predictions
from taxotune.datasets.formats.files import rereadable
from taxotune.datasets.formats.germeval import is_answer_file
from taxotune.datasets.inspection import inspect_source
from taxotune.datasets.reading import Source
from taxotune.storage.folder import Location
from taxotune.storage.keywords import options_with


def inspect(data: Source, *, test: Source | None = None, **options: Any) -> dict[str, Any]:
    """How a source is read, and what in it would spoil a result."""
    return inspect_source(data, options_with(options), test)


def score(gold: Location, answers: Location, **options: Any) -> dict[str, Any]:
    """Score any system's predictions: a GermEval answer file, or JSON Lines as `predict` writes."""
    truth, given = rereadable(gold), rereadable(answers)
    scorer = score_answers if is_answer_file(given) else score_predictions
    return scorer(truth, given, options_with(options))
