"""Stored models were hashed and scaled by scikit-learn, so our own way must match to the bit."""

import numpy as np
import toy
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_extraction import FeatureHasher
from sklearn.preprocessing import normalize

from taxotune.classifiers.baselines.counts import hashed_counts
from taxotune.classifiers.baselines.features import Block, Recipe
from taxotune.classifiers.texts import Texts


@given(st.lists(st.lists(st.text(max_size=9) | st.just("again")), min_size=1))
def test_tokens_fall_in_the_buckets_of_scikit_learn(token_lists):
    hasher = FeatureHasher(2**30, input_type="string", dtype=np.float32, alternate_sign=False)
    ours = hashed_counts(token_lists)
    theirs = hasher.transform(token_lists)
    for part in ("data", "indices", "indptr"):
        assert getattr(ours, part).tolist() == getattr(theirs, part).tolist()


def test_rows_get_the_length_that_scikit_learn_gives_them():
    texts = Texts.of(toy.rows(length=30))
    recipe = Recipe("characters", [5])
    block = Block.fit(recipe, 1.0, texts)
    ours = block.transform(texts)
    unscaled = ours.copy()
    unscaled.data = recipe.counts(texts).data * block.idf[ours.indices]
    assert ours.data.tolist() == normalize(unscaled).data.tolist()
