"""A list of strings skips the table that other sources go through, and must not differ for it."""

from pathlib import Path

import pytest

import taxotune
from taxotune.datasets.limits import MAX_TEXT_CHARACTERS

MODEL = Path(__file__).parents[1] / "store/format-1/sweep/model"


@pytest.mark.parametrize("odd", ["", " crash\r\n", "Größe\0", "cut \ud83d", None, 7])
def test_a_list_gives_what_an_iterator_gives(odd):
    model, texts = taxotune.load(MODEL), ["refund my money", odd] * 1001
    assert model.predict(texts, top_k=2) == model.predict(iter(texts), top_k=2)


def test_a_text_over_the_limit_is_refused_in_a_list_too():
    with pytest.raises(taxotune.InputError, match="item 2"):
        taxotune.load(MODEL).predict(["hello", "a" * (MAX_TEXT_CHARACTERS + 1)])
