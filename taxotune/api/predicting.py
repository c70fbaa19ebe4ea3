"""Using a trained model. Nothing here loads Ray or Optuna."""

from collections.abc import Iterable, Iterator
from typing import Any

from taxotune.api.outputs import checked_kind, claimed_output
from taxotune.datasets.formats.files import rereadable
from taxotune.inference.attribution import checked_method
from taxotune.inference.model import Model
from taxotune.inference.options import PredictOptions, split_keywords
from taxotune.inference.predict import (
    amount_to_mark,
    explanations,
    predictions,
    warn_if_out_of_reach,
)
from taxotune.inference.prediction_files import PREDICTION_WRITERS, Piece, json_lines
from taxotune.inference.predictor import Predictor
from taxotune.inference.reader import TextSource
from taxotune.inference.records import Explanation, Prediction
from taxotune.storage.folder import Folder, Location


def load(model: Location) -> Model:
    """Open a model folder. It needs no network, and runs no code from the folder."""
    return Model(Predictor.load(Folder.at(model)))


def predict(
    model: Location,
    texts: TextSource,
    out: Location | None = None,
    *,
    force: bool = False,
    **options: Any,
) -> list[Prediction]:
    """`Model.predict`, also written to `out`: .jsonl, .csv, or .txt for a GermEval answer file."""
    asked, data_options = split_keywords(options)
    kind = checked_kind(out, PREDICTION_WRITERS)
    with claimed_output("predict", out, model, [texts], data_options, force=force) as file:
        pieces = list(_predicted_pieces(load(model), texts, asked, data_options))
        if file:
            file.write(PREDICTION_WRITERS[kind](pieces))
    return [record for _, records in pieces for record in records]


def predict_to_file(
    model: Location, texts: TextSource, out: Location, *, force: bool = False, **options: Any
) -> tuple[int, int]:
    """`predict` for the command, which needs only the counts of all and of accepted rows."""
    asked, data_options = split_keywords(options)
    kind = checked_kind(out, PREDICTION_WRITERS)
    rows = 0
    accepted = 0

    def counted(pieces: Iterable[Piece]) -> Iterator[Piece]:
        nonlocal rows, accepted
        for inputs, records in pieces:
            rows += len(records)
            accepted += sum(record.get("accepted", False) for record in records)
            yield inputs, records

    with claimed_output("predict", out, model, [texts], data_options, force=force) as file:
        assert file is not None
        pieces = _predicted_pieces(load(model), texts, asked, data_options)
        file.write(PREDICTION_WRITERS[kind](counted(pieces)))
    return rows, accepted


def _predicted_pieces(
    model: Model, texts: TextSource, asked: PredictOptions, data_options: dict[str, Any]
) -> Iterator[Piece]:
    warn_if_out_of_reach(model.predictor, asked)
    for inputs in model.reader.pieces(texts, data_options):
        yield inputs, predictions(model.predictor, inputs.rows, asked)


def explain(
    model: Location,
    texts: TextSource,
    out: Location | None = None,
    *,
    method: str | None = None,
    percentile: float | None = None,
    top_words: int | None = None,
    force: bool = False,
    **options: Any,
) -> list[Explanation]:
    """`Model.explain`, also written to `out`: .jsonl, or .html for a page of highlights."""
    kind = checked_kind(out, (".jsonl", ".html"))
    with claimed_output("explain", out, model, [texts], options, force=force) as file:
        loaded = load(model)
        is_page = kind == ".html"
        predictor = loaded.predictor
        amount = amount_to_mark(predictor, percentile, top_words)
        chosen = checked_method(predictor, method)
        if is_page and method is None and chosen == "attention":
            # The page is there to show the two kinds of attention side by side.
            chosen = "combined"
        texts = list(texts) if isinstance(texts, Iterator) else rereadable(texts)
        rows = loaded.reader.rows(texts, options)
        labelled = loaded.reader.corpus_if_labelled(texts, options) if is_page else None
        records = explanations(predictor, rows, chosen, amount)
        if file and is_page:
            from taxotune.inference.highlight_page import highlight_page

            gold = {row.position: row.labels for row in labelled.rows} if labelled else {}
            file.write([highlight_page(predictor, rows, records, gold, amount).encode()])
        elif file:
            file.write([json_lines(records)])
    return records
