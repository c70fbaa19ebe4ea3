"""From rows to what `predict` says of each: the one path for files, lists and the server."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Integral, Real

from taxotune.datasets.rows import Row
from taxotune.errors import InputError
from taxotune.inference.abstaining import accept_decisions
from taxotune.inference.attribution import Amount, Attribution
from taxotune.inference.predictor import Predictor, Scored
from taxotune.inference.records import Record, explanation_record, prediction_records, top_labels


@dataclass(frozen=True)
class Extras:
    """What is asked for beside each row's labels."""

    top_k: int | None = None
    precision: float | None = None

    def __post_init__(self) -> None:
        top_k, precision = self.top_k, self.precision
        if top_k is not None and not (isinstance(top_k, Integral) and top_k >= 1):
            raise InputError(f"--top-k is {top_k!r}, but must be a whole number of at least 1.")
        if precision is not None and not (isinstance(precision, Real) and 0 < precision < 1):
            raise InputError(
                f"--precision is {precision!r}, but must be between 0 and 1, such as 0.95."
            )


def predictions(predictor: Predictor, rows: Sequence[Row], extras: Extras) -> list[Record]:
    batches = predictor.scored(rows)
    return [record for scored in batches for record in _records(predictor, scored, extras)]


def _records(predictor: Predictor, scored: Scored, extras: Extras) -> list[Record]:
    task = predictor.task
    records = prediction_records(scored.probabilities, scored.chosen, task)
    if extras.top_k:
        tops = top_labels(scored.probabilities, task, extras.top_k)
        for record, top, is_blank in zip(records, tops, scored.blank, strict=True):
            record["top"] = [] if is_blank else top
    if extras.precision:
        found = accept_decisions(predictor, scored, extras.precision)
        for record, confidence, accepted, levels in zip(records, *found, strict=True):
            record |= {"confidence": float(confidence), "accepted": bool(accepted)}
            if len(task.taxonomy.levels) > 1:
                record["sure_labels"] = [path for path in record["labels"] if len(path) <= levels]
    return records


def explanations(
    predictor: Predictor, rows: Sequence[Row], method: str, amount: Amount
) -> list[Record]:
    return [explanation_record(Attribution(predictor, row), method, amount) for row in rows]


def amount_to_mark(predictor: Predictor, percentile: float | None, top_words: int | None) -> Amount:
    if percentile is not None and not 0 <= percentile <= 100:
        raise InputError(f"--percentile is {percentile:g}, but must be from 0 to 100.")
    if top_words is not None and top_words < 1:
        raise InputError(f"--top-words is {top_words}, but must be at least 1.")
    amount = Amount(**predictor.manifest.members[0].highlights)
    if percentile is not None:
        amount = replace(amount, percentile=percentile, cut=None)
    return replace(amount, top_words=top_words or amount.top_words)
