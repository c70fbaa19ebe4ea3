"""A loaded model as users hold it: it takes files, tables and lists, and gives records."""

import warnings
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from taxotune.datasets.formats.objects import needs_no_reading
from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import Corpus, InputRows, Source, read_corpus, stream_inputs
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import display
from taxotune.errors import InputError, NoLabels, Note
from taxotune.inference.abstaining import skip_reason
from taxotune.inference.attribution import checked_method
from taxotune.inference.description import notebook_view
from taxotune.inference.predict import Extras, amount_to_mark, explanations, predictions
from taxotune.inference.predictor import TEXTS_AT_ONCE, Predictor
from taxotune.inference.records import Record
from taxotune.storage.keywords import options_with

if TYPE_CHECKING:
    import pandas as pd

TextSource = Source | Sequence[str]
"""A file, a table, or a list of texts or of dicts."""


def refuse_label_map(keywords: dict[str, Any]) -> None:
    if keywords.get("label_map"):
        raise InputError(
            "--label-map is for training and scoring. For a model that gives the new labels, pass "
            "it to `taxotune train` or `taxotune sweep`."
        )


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
        texts: TextSource,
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

    def predict_proba(self, texts: TextSource, **options: Any) -> "pd.DataFrame":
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
        texts: TextSource,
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
        # These describe one file, so the next is looked at afresh. Unicode ignores the encoding.
        usual = replace(remembered, delimiter=None, quote=None, sheet=None, rationale=None)
        # The manifest holds what these files held.
        usual = replace(usual, hierarchy=None, label_map=None)
        options = options_with(keywords, usual)
        if len(options.metadata) != len(remembered.metadata):
            raise InputError(
                f"--metadata must name as many columns as in training: {list(remembered.metadata)}."
            )
        return options

    def _pieces(self, texts: Any, keywords: dict[str, Any]) -> Iterator[InputRows]:
        refuse_label_map(keywords)
        for inputs in stream_inputs(texts, self._options(keywords)):
            for note in inputs.notes:
                warnings.warn(note, stacklevel=2)
            yield inputs

    def _corpus(self, data: Source, keywords: dict[str, Any], **overrides: Any) -> Corpus:
        """`overrides` are keywords of `read_corpus`."""
        manifest = self._predictor.manifest
        settled: dict[str, Any] = {
            "hierarchy": manifest.hierarchy,
            "label_map": manifest.label_map,
            "known": manifest.task.taxonomy,
            "multi_label": not manifest.task.single_path,
        }
        return read_corpus(data, self._options(keywords), **settled | overrides)

    def _corpus_if_labelled(self, data: Source, keywords: dict[str, Any]) -> Corpus | None:
        """For a command that takes bare texts too. Any fault in the labels is still an error."""
        try:
            return self._corpus(data, keywords, as_inputs=True)
        except NoLabels:
            if any(keywords.get(name) for name in ("label", "levels", "one_hot")):
                raise
            return None

    def _rows(self, texts: Any, keywords: dict[str, Any]) -> list[Row]:
        return [row for inputs in self._pieces(texts, keywords) for row in inputs.rows]

    def _predicted(
        self, texts: Any, extras: Extras, keywords: dict[str, Any]
    ) -> Iterator[tuple[InputRows, list[Record]]]:
        if note := skip_reason(self._predictor, extras.precision):
            warnings.warn(note, Note, stacklevel=2)
        for inputs in self._pieces(texts, keywords):
            yield inputs, predictions(self._predictor, inputs.rows, extras)
