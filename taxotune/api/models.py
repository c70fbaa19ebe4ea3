"""Using a trained model. Nothing here loads Ray or Optuna."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from taxotune.analysis.contenders import Judged
from taxotune.api import outputs
from taxotune.api.options import options_with
from taxotune.corpus.options import DataOptions
from taxotune.corpus.reading import Inputs, Source, read_corpus, stream_inputs
from taxotune.corpus.rows import Row
from taxotune.corpus.taxonomy import display
from taxotune.errors import InputError
from taxotune.models.attribution import Amount, Attribution, checked_method
from taxotune.models.predictor import Predictor
from taxotune.models.records import Record, explanation_record, prediction_records
from taxotune.scoring.metrics import summarise
from taxotune.store.folder import Folder, Location

if TYPE_CHECKING:
    import pandas as pd

Texts = Source | Sequence[str]
"""A file, a table, or a list of texts or of dicts."""


class Model:
    """What `load` returns. Data options default to those that the model was trained with."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def predict(self, texts: Texts, **options: Any) -> list[Record]:
        """For each text, `labels` (paths, closed under ancestors) and `scores` (one for each)."""
        return list(self.stream(texts, **options))

    def stream(self, texts: Source | Iterable[str], **options: Any) -> Iterator[Record]:
        """What `predict` gives, one by one. A large file or an iterator is read bit by bit."""
        return chain.from_iterable(records for _, records in self._predicted(texts, options))

    def predict_proba(self, texts: Texts, **options: Any) -> "pd.DataFrame":
        """Texts x labels. Columns are named like "LOC > city"."""
        import pandas as pd

        scores = self._predictor.probabilities(self._rows(texts, options))
        names = list(map(display, self._predictor.task.taxonomy.nodes))
        index = texts.index if isinstance(texts, pd.DataFrame | pd.Series) else None
        return pd.DataFrame(scores[:, : len(names)], index=index, columns=names)

    def explain(
        self,
        texts: Texts,
        *,
        method: str | None = None,
        percentile: float | None = None,
        top_words: int | None = None,
        **options: Any,
    ) -> list[Record]:
        """What `predict` gives, and the `text`, its `words` and the marked `terms`."""
        method, amount = (
            checked_method(self._predictor, method),
            self._amount(percentile, top_words),
        )
        return self._explanations(self._rows(texts, options), method, amount)

    def _options(self, keywords: dict[str, Any]) -> DataOptions:
        remembered = self._predictor.manifest.options
        # These describe one file, so the next is looked at afresh.
        usual = replace(
            remembered, encoding=None, delimiter=None, quote=None, sheet=None, rationale=None
        )
        options = options_with(keywords, usual)
        if len(options.metadata) != len(remembered.metadata):
            raise InputError(
                f"--metadata must name as many columns as in training: {list(remembered.metadata)}."
            )
        return options

    def _pieces(self, texts: Any, keywords: dict[str, Any]) -> Iterator[Inputs]:
        for inputs in stream_inputs(texts, self._options(keywords)):
            for note in inputs.notes:
                warnings.warn(note, stacklevel=2)
            yield inputs

    def _rows(self, texts: Any, keywords: dict[str, Any]) -> list[Row]:
        return [row for inputs in self._pieces(texts, keywords) for row in inputs.rows]

    def _predicted(self, texts: Any, keywords: dict[str, Any]) -> Iterator[outputs.Piece]:
        predictor = self._predictor
        for inputs in self._pieces(texts, keywords):
            records = [
                record
                for scores in predictor.batches_of_probabilities(inputs.rows)
                for record in prediction_records(scores, predictor.decode(scores), predictor.task)
            ]
            yield inputs, records

    def _explanations(self, rows: list[Row], method: str, amount: Amount) -> list[Record]:
        return [
            explanation_record(Attribution(self._predictor, row), method, amount) for row in rows
        ]

    def _amount(self, percentile: float | None, top_words: int | None) -> Amount:
        if percentile is not None and not 0 <= percentile <= 100:
            raise InputError(f"--percentile is {percentile:g}, but must be from 0 to 100.")
        if top_words is not None and top_words < 1:
            raise InputError(f"--top-words is {top_words}, but must be at least 1.")
        measured = Amount(**self._predictor.manifest.members[0].highlights)
        return Amount(
            measured.percentile if percentile is None else percentile,
            top_words or measured.top_words,
        )


def load(model: Location) -> Model:
    """Open a model folder. It needs no network, and runs no code from the folder."""
    return Model(Predictor.load(Folder.at(model)))


def predict(
    model: Location, texts: Texts, out: Location | None = None, **options: Any
) -> list[Record]:
    """`Model.predict`, also written to `out`: .jsonl, .csv, or .txt for a GermEval answer file."""
    kind = outputs.checked_kind(out, outputs.PREDICTION_WRITERS, texts)
    pieces = list(load(model)._predicted(texts, options))
    if out is not None:
        outputs.write(out, outputs.PREDICTION_WRITERS[kind](pieces))
    return [record for _, records in pieces for record in records]


def predict_to_file(model: Location, texts: Texts, out: Location, keywords: Any) -> int:
    """`predict` for the command, which needs the count of the records and not the records."""
    kind, count = outputs.checked_kind(out, outputs.PREDICTION_WRITERS, texts), 0

    def counted(pieces: Iterable[outputs.Piece]) -> Iterator[outputs.Piece]:
        nonlocal count
        for piece in pieces:
            count += len(piece[1])
            yield piece

    pieces = load(model)._predicted(texts, keywords)
    outputs.write(out, outputs.PREDICTION_WRITERS[kind](counted(pieces)))
    return count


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
    predictor, amount = loaded._predictor, loaded._amount(percentile, top_words)
    chosen = checked_method(predictor, method)
    # The page is there to show the two kinds of attention side by side.
    chosen = "combined" if kind == ".html" and method is None and chosen == "attention" else chosen
    rows = loaded._rows(texts, options)
    records = loaded._explanations(rows, chosen, amount)
    if out is not None and kind == ".html":
        from taxotune.models.highlight_page import highlight_page

        gold = _gold_labels(texts, loaded._options(options), predictor)
        outputs.write(out, [highlight_page(predictor, rows, records, gold, amount).encode()])
    elif out is not None:
        outputs.write(out, [outputs.json_lines(records)])
    return records


def evaluate(model: Location, data: Source, **options: Any) -> dict[str, Any]:
    """Every metric on a labelled file: overall, under `levels`, and under `categories`."""
    loaded = load(model)
    predictor, task = loaded._predictor, loaded._predictor.task
    corpus = read_corpus(data, loaded._options(options), hierarchy=predictor.manifest.hierarchy)
    judged = Judged.of(task, corpus.rows, predictor.decode(predictor.probabilities(corpus.rows)))
    unseen = np.arange(len(task.taxonomy), len(judged.taxonomy))
    return summarise(judged.gold, judged.predicted, judged.taxonomy) | {
        "unseen_labels": [list(judged.taxonomy.nodes[column]) for column in unseen],
        "skipped": corpus.skipped,
        "notes": corpus.notes,
    }


def _gold_labels(texts: Any, options: DataOptions, predictor: Predictor) -> dict[str, Any]:
    """By text; nothing for a source without labels, which is as welcome as one with them."""
    try:
        corpus = read_corpus(texts, options, hierarchy=predictor.manifest.hierarchy)
    except InputError:
        return {}
    return {row.text: row.labels for row in corpus.rows}
