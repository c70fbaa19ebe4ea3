"""The ways in which a text is read: by its words, its title's words, and the parts of those."""

from collections.abc import Mapping
from dataclasses import dataclass

from scipy.sparse import csr_array

from taxotune.classifiers.baselines.features import Features
from taxotune.classifiers.extreme.retrieval import Index, index_of_names
from taxotune.classifiers.label_texts import readable
from taxotune.classifiers.texts import Texts
from taxotune.datasets.matrices import keep_largest
from taxotune.datasets.rows import Row
from taxotune.datasets.task import STOP
from taxotune.datasets.taxonomy import LabelPath, Taxonomy
from taxotune.search_spaces.extreme import FEATURES_OF_A_TEXT, TITLE_CHARACTERS
from taxotune.search_spaces.ranges import Params
from taxotune.storage.files import Files, pack_arrays, unpack_arrays

_WORDS = "words"
_TITLE = "title"
_CHARACTERS = "characters"
_SHARED: Params = {"tokens": "words", "sublinear_tf": True, "char_weight": 0.0}
_OWN: dict[str, Params] = {
    _WORDS: {},
    # Rare pairs of words can match by chance, and drown the words themselves.
    _TITLE: {"metadata_weight": 0.0, "min_df": 1, "word_ngrams": 1},
    _CHARACTERS: {"metadata_weight": 0.0, "min_df": 2, "char_weight": 1.0},
}

ViewInputs = tuple[csr_array, csr_array]
"""Texts in the features of the training texts, and in those of the labels' names."""


def view_names(params: Params) -> list[str]:
    wanted = {_WORDS: True, _TITLE: params["title_words"], _CHARACTERS: params["char_ngrams"]}
    return [name for name in wanted if wanted[name]]


@dataclass(frozen=True)
class View:
    name: str
    params: Params
    features: Features
    name_features: Features
    """Names have their own vocabulary, since no training text need have their words."""
    name_index: Index

    @classmethod
    def fit(
        cls, name: str, params: Params, texts: Texts, labels: tuple[list[Row], list[Row]]
    ) -> tuple["View", ViewInputs]:
        """With the inputs of `texts`. `labels` is what `label_texts` gives."""
        own = params | _SHARED | _OWN[name]
        read = _as_read(name, params, texts)
        names, described = map(Texts.of, labels)
        name_features = Features.fit(own | {"min_df": 1, "metadata_weight": 0.0}, described)
        index = index_of_names(name_features.transform(names), name_features.transform(described))
        view = cls(name, params, Features.fit(own, read), name_features, index)
        return view, view._inputs(read)

    def inputs(self, texts: Texts) -> ViewInputs:
        return self._inputs(_as_read(self.name, self.params, texts))

    def _inputs(self, read: Texts) -> ViewInputs:
        own = keep_largest(self.features.transform(read), FEATURES_OF_A_TEXT)
        return own, keep_largest(self.name_features.transform(read), FEATURES_OF_A_TEXT)

    def save(self) -> Files:
        files = self.features.save(f"{self.name}-features")
        files |= self.name_features.save(f"{self.name}-name-features")
        return files | {f"{self.name}-to-names.safetensors": pack_arrays(self.name_index)}

    @classmethod
    def restore(cls, name: str, params: Params, files: Files) -> "View":
        own = Features.restore(files, f"{name}-features")
        of_names = Features.restore(files, f"{name}-name-features")
        index = unpack_arrays(files[f"{name}-to-names.safetensors"])
        return cls(name, params, own, of_names, index)


def label_texts(
    tree: Taxonomy, wanted: list[int], descriptions: Mapping[LabelPath, str]
) -> tuple[list[Row], list[Row]]:
    """For each column its name, and its name with its description. Empty unless `wanted`."""
    names = [Row("")] * len(tree)
    described = [Row("")] * len(tree)
    for column in wanted:
        path = tuple(name for name in tree.nodes[column] if name != STOP)
        names[column] = Row(readable(path[-1]))
        described[column] = Row(f"{names[column].text}\n{descriptions.get(path, '')}")
    return names, described


def _as_read(view: str, params: Params, texts: Texts) -> Texts:
    """With a cache of their own: kept from trial to trial, their counts would take gigabytes."""

    def read(text: str) -> str:
        title = text[:TITLE_CHARACTERS].lstrip().partition("\n")[0]
        if view != _WORDS:
            return title
        return f"{title}\n" * (params["title_weight"] - 1) + text if "\n" in text else text

    pairs = zip(texts.strings, texts.metadata, strict=True)
    rows = [Row(read(text), metadata=metadata) for text, metadata in pairs]
    # They are in the model's form already, which for a stored model need not be NFKC.
    return Texts.of(rows, normalise=False)
