"""Reading a source as a model's training data was read."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from taxotune.datasets.options import DataOptions
from taxotune.datasets.reading import Corpus, InputRows, Source, read_corpus, stream_inputs
from taxotune.datasets.rows import Row
from taxotune.errors import InputError, NoLabels
from taxotune.storage.keywords import given_only, options_with
from taxotune.storage.model_folder import Manifest

TextSource = Source | Sequence[str]
"""A file, a table, or a list of texts or of dicts."""


@dataclass(frozen=True)
class Reader:
    """In each method, `keywords` are data options that overrule those that the model remembers."""

    manifest: Manifest

    def options(self, keywords: dict[str, Any]) -> DataOptions:
        remembered = self.manifest.options
        # These describe one file, so the next is looked at afresh. Unicode ignores the encoding.
        usual = replace(remembered, delimiter=None, quote=None, sheet=None)
        usual = replace(usual, rationale=None, group=None)
        # The manifest holds what these files held.
        usual = replace(usual, hierarchy=None, label_map=None)
        options = options_with(keywords, usual)
        if len(options.metadata) != len(remembered.metadata):
            raise InputError(
                f"--metadata must name as many columns as in training: {list(remembered.metadata)}."
            )
        return options

    def pieces(self, texts: Any, keywords: dict[str, Any]) -> Iterator[InputRows]:
        """Every row, without labels. A large file or an iterator is read bit by bit."""
        refuse_label_map(keywords)
        for inputs in stream_inputs(texts, self.options(keywords)):
            for note in inputs.notes:
                warnings.warn(note, stacklevel=2)
            yield inputs

    def rows(self, texts: Any, keywords: dict[str, Any]) -> list[Row]:
        return [row for inputs in self.pieces(texts, keywords) for row in inputs.rows]

    def corpus(self, data: Source, keywords: dict[str, Any], **overrides: Any) -> Corpus:
        """The labelled rows. `overrides` are keywords of `read_corpus`."""
        settled: dict[str, Any] = {
            "hierarchy": self.manifest.hierarchy,
            "label_map": self.manifest.label_map,
            "known": self.manifest.task.taxonomy,
            "multi_label": not self.manifest.task.single_path,
        }
        return read_corpus(data, self.options(keywords), **settled | overrides)

    def corpus_if_labelled(self, data: Source, keywords: dict[str, Any]) -> Corpus | None:
        """For a command that takes bare texts too. Any fault in the labels is still an error."""
        try:
            return self.corpus(data, keywords, as_inputs=True)
        except NoLabels:
            given = given_only(keywords)
            if any(given.get(name) for name in ("label", "levels", "one_hot")):
                raise
            return None


def refuse_label_map(keywords: dict[str, Any]) -> None:
    if keywords.get("label_map"):
        raise InputError(
            "--label-map is for training and scoring. For a model that gives the new labels, pass "
            "it to `taxotune train` or `taxotune sweep`."
        )
