"""From rows to what `predict` says of each: the one path for files, lists and the server."""

import warnings
from collections.abc import Sequence
from dataclasses import replace

from taxotune.datasets.rows import Row
from taxotune.errors import InputError, Note
from taxotune.inference.abstaining import skip_reason
from taxotune.inference.attribution import Amount, Attribution
from taxotune.inference.options import PredictOptions
from taxotune.inference.predictor import Predictor
from taxotune.inference.records import (
    Explanation,
    Prediction,
    explanation_record,
    prediction_records,
)
from taxotune.inference.steps import Checkpoint, carry_on


def predictions(
    predictor: Predictor, rows: Sequence[Row], asked: PredictOptions
) -> list[Prediction]:
    batches = predictor.scored(rows)
    return [record for scored in batches for record in prediction_records(predictor, scored, asked)]


def warn_if_out_of_reach(predictor: Predictor, asked: PredictOptions) -> None:
    if note := skip_reason(predictor, asked.precision):
        warnings.warn(note, Note, stacklevel=3)


def explanations(
    predictor: Predictor,
    rows: Sequence[Row],
    method: str,
    amount: Amount,
    checkpoint: Checkpoint = carry_on,
) -> list[Explanation]:
    attributions = (Attribution(predictor, row, checkpoint) for row in rows)
    return [explanation_record(found, method, amount) for found in attributions]


def amount_to_mark(predictor: Predictor, percentile: float | None, top_words: int | None) -> Amount:
    if percentile is not None and not 0 <= percentile <= 100:
        raise InputError(f"--percentile is {percentile:g}, but must be from 0 to 100.")
    if top_words is not None and top_words < 1:
        raise InputError(f"--top-words is {top_words}, but must be at least 1.")
    amount = Amount.stated_by(predictor.manifest.members[0])
    if percentile is not None:
        amount = replace(amount, percentile=percentile, cut=None)
    return replace(amount, top_words=top_words or amount.top_words)
