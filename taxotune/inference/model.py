"""A loaded model as users hold it: it takes files, tables and lists, and gives records."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import TYPE_CHECKING, Any

from taxotune.datasets.formats.objects import needs_no_reading
from taxotune.datasets.reading import Source
from taxotune.datasets.rows import Row
from taxotune.datasets.taxonomy import display
from taxotune.inference.attribution import checked_method
from taxotune.inference.description import notebook_view
from taxotune.inference.options import split_keywords
from taxotune.inference.predict import (
    amount_to_mark,
    explanations,
    predictions,
    warn_if_out_of_reach,
)
from taxotune.inference.predictor import TEXTS_AT_ONCE, Predictor, saved
from taxotune.inference.reader import Reader, TextSource
from taxotune.inference.records import Explanation, Prediction
from taxotune.storage.claims import claimed_folder, write_model
from taxotune.storage.folder import Location

if TYPE_CHECKING:
    import pandas as pd


class Model:
    """What `load` returns. Data options default to those that the model was trained with."""

    def __init__(self, predictor: Predictor) -> None:
        self.predictor = predictor
        self.reader = Reader(predictor.manifest)

    def __repr__(self) -> str:
        families = " + ".join(member.family for member in self.predictor.manifest.members)
        return f"<taxotune.Model: {families}, {len(self.predictor.task.taxonomy):,} labels>"

    def _repr_html_(self) -> str:
        return notebook_view(self.predictor)

    def predict(self, texts: TextSource, **options: Any) -> list[Prediction]:
        """For each text, `labels` (paths, closed under ancestors) and `scores` (one for each).

        The keywords are the data options, and those of `PredictOptions`. For example, `top_k` adds
        `top`, and `precision` adds `confidence`, `accepted` and, in a taxonomy, `sure_labels`.
        """
        return list(self.stream(texts, **options))

    def stream(self, texts: Source | Iterable[str], **options: Any) -> Iterator[Prediction]:
        """What `predict` gives, one by one. A large file or an iterator is read bit by bit."""
        asked, data_options = split_keywords(options)
        warn_if_out_of_reach(self.predictor, asked)
        batches = self._batches(texts, data_options)
        return chain.from_iterable(predictions(self.predictor, rows, asked) for rows in batches)

    def predict_proba(self, texts: TextSource, **options: Any) -> "pd.DataFrame":
        """Texts x labels. Columns are named like "LOC > city", and sparse for a wide task."""
        import pandas as pd

        scores = self.predictor.probabilities(self.reader.rows(texts, options))
        names = list(map(display, self.predictor.task.taxonomy.nodes))
        index = texts.index if isinstance(texts, pd.DataFrame | pd.Series) else None
        if not self.predictor.task.wide:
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
    ) -> list[Explanation]:
        """What `predict` gives, and the `text`, its `words` and the marked `terms`."""
        method = checked_method(self.predictor, method)
        amount = amount_to_mark(self.predictor, percentile, top_words)
        return explanations(self.predictor, self.reader.rows(texts, options), method, amount)

    def save(self, folder: Location) -> None:
        """Write it to a new folder, which `taxotune.load` and every command open."""
        with claimed_folder(folder, "model", []) as claimed:
            write_model(claimed, *saved(self.predictor))

    def _batches(self, texts: Any, data_options: dict[str, Any]) -> Iterator[list[Row]]:
        has_metadata = bool(self.predictor.manifest.options.metadata)
        if needs_no_reading(texts) and not (data_options or has_metadata):
            # Making a table of short texts takes as long as a sparse model takes to score them.
            for start in range(0, len(texts), TEXTS_AT_ONCE):
                yield list(map(Row, texts[start : start + TEXTS_AT_ONCE]))
        else:
            for inputs in self.reader.pieces(texts, data_options):
                yield inputs.rows
