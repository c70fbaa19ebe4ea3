"""How alike texts are in their words and their meaning, whatever the model."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from taxotune.classifiers.baselines.features import Features
from taxotune.classifiers.encoders.pretrained import frozen_encoder
from taxotune.classifiers.kernel.similarity import KernelInputs
from taxotune.classifiers.texts import Texts
from taxotune.datasets.rows import Row
from taxotune.search_spaces.baselines import FEATURE_DEFAULTS
from taxotune.search_spaces.encoders import find_encoder, sentence_encoders

# The start of a long text tells it from others well enough, and bounds the work.
_CHARACTERS_READ = 1000
_TOKENS_READ = 128
_WEIGHT_OF_WORDS = 0.3
# So many take the larger default encoder about five minutes on two cores.
_MOST_CHARACTERS_FOR_TWO_ENCODERS = 1_500_000


def word_profiles(rows: Sequence[Row]) -> csr_array:
    """TF-IDF rows of unit length. Parts of words count too, so any script and any typo will do."""
    texts = Texts.of([Row(row.text[:_CHARACTERS_READ]) for row in rows])
    params = FEATURE_DEFAULTS | {"char_ngrams": 4, "metadata_weight": 0.0}
    return csr_array(Features.fit(params, texts).transform(texts), dtype=np.float32)


def embedded(rows: Sequence[Row], encoders: Sequence[str]) -> KernelInputs:
    """Sentence vectors by `encoders` or else the default ones, side by side, and word profiles."""
    if not encoders:
        encoders = sentence_encoders([row.text for row in rows])
        characters = sum(min(len(row.text), 5 * _TOKENS_READ) for row in rows)
        encoders = encoders[: 1 if characters > _MOST_CHARACTERS_FOR_TWO_ENCODERS else None]
    texts = Texts.of([Row(row.text[:_CHARACTERS_READ]) for row in rows])
    found = map(find_encoder, dict.fromkeys(encoders))
    parts = [frozen_encoder((one.name, one.revision)).vectors(texts, _TOKENS_READ) for one in found]
    return KernelInputs(np.hstack(parts) / np.float32(len(parts) ** 0.5), word_profiles(rows))


def likeness(rows: KernelInputs, others: KernelInputs) -> NDArray[np.float32]:
    by_vectors, by_words = rows.cosines(others)
    return by_vectors + np.float32(_WEIGHT_OF_WORDS) * by_words
