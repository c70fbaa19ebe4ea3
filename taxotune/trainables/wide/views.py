"""The ways in which a text is read: by its words, its title's words, and the parts of those."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from scipy.sparse import csr_array

from taxotune.corpus.matrices import keep_largest
from taxotune.corpus.rows import Row
from taxotune.corpus.task import STOP
from taxotune.corpus.taxonomy import LabelPath, Taxonomy
from taxotune.search_spaces.ranges import Params
from taxotune.search_spaces.wide import TITLE_CHARACTERS
from taxotune.store.files import Files, pack_arrays, unpack_arrays
from taxotune.trainables.label_texts import readable
from taxotune.trainables.sparse.features import Features
from taxotune.trainables.texts import Texts
from taxotune.trainables.wide.retrieval import Index, index_of_names

_FEATURES_OF_A_TEXT = 100
WORDS, TITLE, CHARACTERS = "words", "title", "characters"
_CHANGES: dict[str, Params] = {
    WORDS: {},
    TITLE: {"metadata_weight": 0.0, "min_df": 1},
    CHARACTERS: {"char_weight": 1.0, "metadata_weight": 0.0, "min_df": 2},
}


def view_names(params: Params) -> list[str]:
    wanted = {WORDS: True, TITLE: params["title_words"], CHARACTERS: params["char_ngrams"]}
    return [name for name in wanted if wanted[name]]


@dataclass(frozen=True)
class View:
    name: str
    title_weight: int
    features: Features
    name_features: Features
    """Names have their own vocabulary, since no training text need have their words."""
    name_index: Index

    @classmethod
    def fit(cls, name: str, params: Params, texts: Texts, labels: tuple[Texts, Texts]) -> "View":
        """`labels` is what `label_texts` gives."""
        own = params | {"tokens": "words", "sublinear_tf": True, "char_weight": 0.0}
        own |= _CHANGES[name]
        features = Features.fit(own, _as_read(name, params["title_weight"], texts))
        name_features = Features.fit(own | {"min_df": 1, "metadata_weight": 0.0}, labels[1])
        index = index_of_names(*map(name_features.transform, labels))
        return cls(name, params["title_weight"], features, name_features, index)

    def inputs(self, texts: Texts) -> tuple[csr_array, csr_array]:
        """In the features of the training texts, and in those of the names."""
        read = _as_read(self.name, self.title_weight, texts)
        own, as_names = self.features.transform(read), self.name_features.transform(read)
        return keep_largest(own, _FEATURES_OF_A_TEXT), keep_largest(as_names, _FEATURES_OF_A_TEXT)

    def save(self) -> Files:
        files = self.features.save(f"{self.name}-features")
        files |= self.name_features.save(f"{self.name}-name-features")
        return files | {f"{self.name}-to-names.safetensors": pack_arrays(self.name_index)}

    @classmethod
    def restore(cls, name: str, params: Params, files: Files) -> "View":
        features = [Features.restore(files, f"{name}{own}-features") for own in ("", "-name")]
        index = unpack_arrays(files[f"{name}-to-names.safetensors"])
        return cls(name, params["title_weight"], features[0], features[1], index)


def label_texts(
    tree: Taxonomy, wanted: list[int], descriptions: Mapping[LabelPath, str], like: Texts
) -> tuple[Texts, Texts]:
    """For each column its name, and its name with its description. Empty unless `wanted`."""
    names, described = [Row("")] * len(tree), [Row("")] * len(tree)
    for column in wanted:
        path = tuple(name for name in tree.nodes[column] if name != STOP)
        names[column] = Row(readable(path[-1]))
        described[column] = Row(f"{names[column].text}\n{descriptions.get(path, '')}")
    return Texts.of(names, like.cache), Texts.of(described, like.cache)


def _as_read(view: str, title_weight: int, texts: Texts) -> Texts:
    """A text's first line is its title. Parts of words are dear, so only the title has them."""
    if view != WORDS:
        return _changed(texts, "title", _title)
    return _changed(
        texts,
        f"title x {title_weight}",
        lambda text: f"{_title(text)}\n" * (title_weight - 1) + text if "\n" in text else text,
    )


def _title(text: str) -> str:
    return text[:TITLE_CHARACTERS].lstrip().partition("\n")[0]


def _changed(texts: Texts, name: str, change: Callable[[str], str]) -> Texts:
    pool = list(map(change, texts.pool))
    return replace(texts, pool=pool, pool_digest=f"{texts.pool_digest} {name}")
