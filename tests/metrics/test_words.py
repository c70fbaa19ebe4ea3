import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from taxotune.metrics import words


@pytest.mark.parametrize(
    ("weights", "n", "kept"),
    [
        # The gaps are 0.3, 0, 0.1, 0.3 and 0.3: their 25th percentile is 0.1, their 20th 0.08.
        ([0.1, 0.4, 0.3, 0.1, 0.1], 25, [1, 2]),
        ([0.1, 0.4, 0.3, 0.1, 0.1], 20, [1]),
        ([0.1, 0.4, 0.3, 0.1, 0.1], 0, [1]),
        ([0.1, 0.4, 0.3, 0.1, 0.1], 50, [0, 1, 2, 3, 4]),
        ([0.4, 0.2, 0.4], 0, [0, 2]),
        ([0.26, 0.25, 0.25, 0.24], 10, [0]),
        ([1.0], 20, [0]),
        ([], 20, []),
    ],
)
def test_equation_6_on_worked_cases(weights, n, kept):
    assert np.flatnonzero(words.within_percentile(np.array(weights), n)).tolist() == kept


def test_equation_3_sums_what_a_token_receives_and_not_what_it_gives():
    first = [[0.9, 0.1], [0.6, 0.4]]
    second = [[0.5, 0.5], [0.0, 1.0]]
    maps = np.array([[first, second], [first, first]])
    assert words.attention_received(maps) == pytest.approx([5.0, 3.0])


def test_the_top_words_skip_the_ineligible_and_break_ties_by_position():
    marks = words.heaviest(
        np.array([9.0, 2, 5, 2, 1]), 2, np.array([False, True, True, True, True])
    )
    assert np.flatnonzero(marks).tolist() == [1, 2]


def test_words_keep_accents_and_emoji_whole():
    text = "Cafe\u0301 isn't 👩‍👧 妊娠中... 🇩🇪ok"
    found = [text[start:end] for start, end in words.find_words(text)]
    assert found == ["Cafe\u0301", "isn't", "👩‍👧", "妊", "娠", "中", "...", "🇩🇪", "ok"]


@given(st.text())
def test_words_cover_all_but_white_space(text):
    covered = "".join(text[start:end] for start, end in words.find_words(text))
    assert "".join(covered.split()) == "".join(text.split())


def test_neighbours_join_into_terms_within_a_line():
    text = "a pregnancy test\nlate period , ok ?"
    marks = np.array([0, 1, 1, 1, 1, 0, 0, 1], dtype=bool)
    spans = words.terms(text, words.find_words(text), marks)
    assert [text[start:end] for start, end in spans] == ["pregnancy test", "late period"]
    assert words.keep_only(text, words.find_words(text), ~marks) == "a , ok"


def test_agreement_counts_words_between_white_space():
    assert words.agreement("so very sad!! day", [(8, 11)], [(3, 13)]) == pytest.approx(
        (1, 0.5, 2 / 3)
    )
