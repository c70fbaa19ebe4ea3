"""Using a trained model. Nothing here loads Ray or Optuna."""

from collections.abc import Iterable, Iterator
from typing import Any

from taxotune.api import outputs
from taxotune.corpus.reading import Source
from taxotune.errors import InputError
from taxotune.models.abstaining import obstacle
from taxotune.models.attribution import checked_method
from taxotune.models.model import Model, Texts
from taxotune.models.predictions import Extras, amount_to_mark, explanations
from taxotune.models.predictor import Predictor
from taxotune.models.records import Record
from taxotune.store.folder import Folder, Location


def load(model: Location) -> Model:
    """Open a model folder. It needs no network, and runs no code from the folder."""
    return Model(Predictor.load(Folder.at(model)))


def predict(
    model: Location,
    texts: Texts,
    out: Location | None = None,
    *,
    top_k: int | None = None,
    precision: float | None = None,
    **options: Any,
) -> list[Record]:
    """`Model.predict`, also written to `out`: .jsonl, .csv, or .txt for a GermEval answer file."""
    kind = outputs.checked_kind(out, outputs.PREDICTION_WRITERS, texts)
    pieces = list(load(model)._predicted(texts, Extras(top_k, precision), options))
    if out is not None:
        outputs.write(out, outputs.PREDICTION_WRITERS[kind](pieces))
    return [record for _, records in pieces for record in records]


def predict_to_file(
    model: Location, texts: Texts, out: Location, extras: Extras, keywords: Any
) -> tuple[int, int]:
    """`predict` for the command, which needs only the counts of all and of accepted rows."""
    kind, rows, accepted = outputs.checked_kind(out, outputs.PREDICTION_WRITERS, texts), 0, 0

    def counted(pieces: Iterable[outputs.Piece]) -> Iterator[outputs.Piece]:
        nonlocal rows, accepted
        for inputs, records in pieces:
            rows += len(records)
            accepted += sum(record.get("accepted", False) for record in records)
            yield inputs, records

    pieces = load(model)._predicted(texts, extras, keywords)
    outputs.write(out, outputs.PREDICTION_WRITERS[kind](counted(pieces)))
    return rows, accepted


def explain(
    model: Location,
    texts: Texts,
    out: Location | None = None,
    *,
    method: str | None = None,
    percentile: float | None = None,
    top_words: int | None = None,
    **options: Any,
) -> list[Record]:
    """`Model.explain`, also written to `out`: .jsonl, or .html for a page of highlights."""
    kind, loaded = outputs.checked_kind(out, (".jsonl", ".html"), texts), load(model)
    predictor = loaded._predictor
    amount = amount_to_mark(predictor, percentile, top_words)
    chosen = checked_method(predictor, method)
    # The page is there to show the two kinds of attention side by side.
    chosen = "combined" if kind == ".html" and method is None and chosen == "attention" else chosen
    rows = loaded._rows(texts, options)
    records = explanations(predictor, rows, chosen, amount)
    if out is not None and kind == ".html":
        from taxotune.models.highlight_page import highlight_page

        gold = _gold_labels(loaded, texts, options)
        outputs.write(out, [highlight_page(predictor, rows, records, gold, amount).encode()])
    elif out is not None:
        outputs.write(out, [outputs.json_lines(records)])
    return records


def evaluate(
    model: Location, data: Source, *, precision: float | None = None, **options: Any
) -> dict[str, Any]:
    """Every metric on a labelled file: overall, under `levels`, and under `categories`."""
    from taxotune.analysis.evaluation import evaluation

    loaded = load(model)
    predictor = loaded._predictor
    note = obstacle(predictor, Extras(precision=precision).precision)
    corpus = loaded._corpus(data, options)
    return evaluation(predictor, corpus.rows, precision) | {
        "skipped": corpus.skipped,
        "notes": corpus.notes + ([note] if note else []),
    }


def _gold_labels(model: Model, texts: Any, options: dict[str, Any]) -> dict[str, Any]:
    """By text; nothing for a source without labels, which is as welcome as one with them."""
    try:
        corpus = model._corpus(texts, options)
    except InputError:
        return {}
    return {row.text: row.labels for row in corpus.rows}
