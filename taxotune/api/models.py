"""Using a trained model. Nothing here loads Ray or Optuna."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from taxotune.api import outputs
from taxotune.api.options import options_with
from taxotune.corpus.formats.objects import needs_no_reading
from taxotune.corpus.options import DataOptions
from taxotune.corpus.reading import Inputs, Source, read_corpus, stream_inputs
from taxotune.corpus.rows import Corpus, Row
from taxotune.corpus.taxonomy import display
from taxotune.errors import InputError, Note
from taxotune.models.abstaining import obstacle
from taxotune.models.attribution import checked_method
from taxotune.models.description import notebook_view
from taxotune.models.predictions import Extras, amount_to_mark, explanations, predictions
from taxotune.models.predictor import TEXTS_AT_ONCE, Predictor
from taxotune.models.records import Record
from taxotune.store.folder import Folder, Location

if TYPE_CHECKING:
    import pandas as pd

Texts = Source | Sequence[str]
"""A file, a table, or a list of texts or of dicts."""


class Model:
    """What `load` returns. Data options default to those that the model was trained with."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor

    def __repr__(self) -> str:
        families = " + ".join(member.family for member in self._predictor.manifest.members)
        return f"<taxotune.Model: {families}, {len(self._predictor.task.taxonomy):,} labels>"

    def _repr_html_(self) -> str:
        return notebook_view(self._predictor)

    def predict(
        self,
        texts: Texts,
        *,
        top_k: int | None = None,
        precision: float | None = None,
        **options: Any,
    ) -> list[Record]:
        """For each text, `labels` (paths, closed under ancestors) and `scores` (one for each).

        `top_k` adds `top`. `precision` adds `confidence`, `accepted` and, in a taxonomy,
        `sure_labels`.
        """
        return list(self.stream(texts, top_k=top_k, precision=precision, **options))

    def stream(
        self,
        texts: Source | Iterable[str],
        *,
        top_k: int | None = None,
        precision: float | None = None,
        **options: Any,
    ) -> Iterator[Record]:
        """What `predict` gives, one by one. A large file or an iterator is read bit by bit."""
        extras, manifest = Extras(top_k, precision), self._predictor.manifest
        if needs_no_reading(texts) and not (options or precision or manifest.options.metadata):
            # Making a table of short texts takes as long as a sparse model takes to score them.
            batches = (texts[at : at + TEXTS_AT_ONCE] for at in range(0, len(texts), TEXTS_AT_ONCE))
            found = (predictions(self._predictor, list(map(Row, one)), extras) for one in batches)
            return chain.from_iterable(found)
        pieces = self._predicted(texts, extras, options)
        return chain.from_iterable(records for _, records in pieces)

    def predict_proba(self, texts: Texts, **options: Any) -> "pd.DataFrame":
        """Texts x labels. Columns are named like "LOC > city", and sparse for a wide task."""
        import pandas as pd

        scores = self._predictor.probabilities(self._rows(texts, options))
        names = list(map(display, self._predictor.task.taxonomy.nodes))
        index = texts.index if isinstance(texts, pd.DataFrame | pd.Series) else None
        if not self._predictor.task.wide:
            return pd.DataFrame(scores[:, : len(names)], index=index, columns=names)
        return pd.DataFrame.sparse.from_spmatrix(scores[:, : len(names)], index, names)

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
        method = checked_method(self._predictor, method)
        amount = amount_to_mark(self._predictor, percentile, top_words)
        return explanations(self._predictor, self._rows(texts, options), method, amount)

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

    def _corpus(self, data: Source, keywords: dict[str, Any]) -> Corpus:
        manifest = self._predictor.manifest
        options, known = self._options(keywords), manifest.task.taxonomy
        return read_corpus(data, options, hierarchy=manifest.hierarchy, known=known)

    def _rows(self, texts: Any, keywords: dict[str, Any]) -> list[Row]:
        return [row for inputs in self._pieces(texts, keywords) for row in inputs.rows]

    def _predicted(
        self, texts: Any, extras: Extras, keywords: dict[str, Any]
    ) -> Iterator[tuple[Inputs, list[Record]]]:
        if note := obstacle(self._predictor, extras.precision):
            warnings.warn(note, Note, stacklevel=2)
        for inputs in self._pieces(texts, keywords):
            yield inputs, predictions(self._predictor, inputs.rows, extras)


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
