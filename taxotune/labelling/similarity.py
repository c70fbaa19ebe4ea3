"""How alike texts are in their words, whatever the model."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from taxotune.classifiers.baselines.features import Features
from taxotune.classifiers.texts import Texts
from taxotune.datasets.rows import Row
from taxotune.search_spaces.baselines import FEATURE_DEFAULTS

# The start of a long text tells it from others well enough, and bounds the work.
_CHARACTERS_READ = 1000


def word_profiles(rows: Sequence[Row]) -> csr_array:
    """TF-IDF rows of unit length. Parts of words count too, so any script and any typo will do."""
    texts = Texts.of([Row(row.text[:_CHARACTERS_READ]) for row in rows])
    params = FEATURE_DEFAULTS | {"char_ngrams": 4, "metadata_weight": 0.0}
    return csr_array(Features.fit(params, texts).transform(texts), dtype=np.float32)
