import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_array

from taxotune.datasets.rows import Row
from taxotune.datasets.task import Task
from taxotune.metrics.abstention import Abstention
from taxotune.metrics.confidence import (
    calibration_error,
    confidence_by_level,
    right_levels,
    threshold_for,
)
from taxotune.metrics.novelty import Neighbourhood, RobustScale, Vocabulary


def task_of(*label_sets):
    return Task.of([Row("", tuple(map(tuple, labels))) for labels in label_sets])


def abstention_of(confidence, levels):
    words = Vocabulary.of(("a",))
    return Abstention(
        sure=confidence, right_levels=levels, peak=RobustScale(0, 1), vocabulary=words
    )


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_confidence_follows_the_chain_rule(form):
    # The columns are a, b, a > x, a > y and b > z.
    scores = form(np.array([[0.8, 0.2, 0.6, 0.2, 0.2]], np.float32))
    chosen = form(np.array([[1, 0, 1, 0, 0]], bool))
    one_path = task_of(["ax"], ["ay"], ["bz"])
    assert confidence_by_level(scores, chosen, one_path)[0] == pytest.approx([0.8, 0.6])
    several = task_of(["ax", "ay"], ["bz"])
    top = 0.8 * (1 - 0.2)
    below = (0.6 / 0.8) * (1 - 0.2 / 0.8)
    assert confidence_by_level(scores, chosen, several)[0] == pytest.approx([top, top * below])
    gold = form(np.array([[1, 0, 1, 0, 0], [1, 0, 0, 1, 0], [0, 1, 0, 0, 1]], bool))
    assert right_levels(gold, chosen[[0, 0, 0]], one_path).tolist() == [2, 1, 0]


@given(
    st.lists(st.tuples(st.integers(0, 9), st.integers(0, 5)), max_size=60),
    st.sampled_from([0.5, 0.7, 0.8]),
)
def test_a_threshold_keeps_its_precision_with_ties_and_rises_with_it(rows, precision):
    confidence = np.array([s / 10 for s, _ in rows])
    right = np.array([r > 0 for _, r in rows], bool)
    threshold = threshold_for(precision, confidence, right)
    assert threshold == np.inf or right[confidence >= threshold].mean() > precision
    assert threshold_for(precision + 0.1, confidence, right) >= threshold


def test_most_thresholds_hold_on_fresh_rows_and_none_is_far_short():
    random = np.random.default_rng(0)
    kept = []
    fresh = random.beta(4, 1, 100_000)
    for _ in range(200):
        confidence = random.beta(4, 1, 800)
        threshold = threshold_for(0.9, confidence, random.random(800) < confidence)
        kept.append(fresh[fresh >= threshold].mean())
    assert np.mean(np.array(kept) >= 0.9) > 0.65
    assert np.mean(np.array(kept) >= 0.88) > 0.97
    assert np.mean(kept) < 0.915


def test_an_upper_level_is_judged_on_the_rows_that_fall_to_it():
    deep = [0.9] * 500 + [0.4] * 100
    top = [0.99] * 500 + [0.95] * 50 + [0.8] * 50
    levels = [2] * 500 + [1] * 50 + [1, 0] * 25
    # Over all rows the top level is 96% right, but not over the last hundred.
    assert abstention_of([top, deep], levels).thresholds(0.9).tolist() == [0.95, 0.9]


def test_what_cannot_be_promised_is_explained():
    few = abstention_of([[0.9] * 30], [1] * 30)
    assert few.skip_reason(0.9) is None
    assert "takes 40 held-out rows, and this model had 30" in few.skip_reason(0.95)
    assert "at best 50.0% right" in abstention_of([[0.9] * 100], [1, 0] * 50).skip_reason(0.9)


def test_calibration_error_weighs_each_bin_by_its_rows():
    confidence = np.array([1.0, 0.9, 0.95, 0.25])
    right = np.array([1, 1, 0, 0], bool)
    assert calibration_error(confidence, right) == pytest.approx(
        0.75 * (0.95 - 2 / 3) + 0.25 * 0.25
    )


def test_copies_do_not_make_new_texts_look_far():
    texts = ("my card is lost", "my card is late", "is my refund late", "我的 卡")
    assert Vocabulary.of(texts * 5) == Vocabulary.of(texts)
    near, far = Vocabulary.of(texts).distance(["My REFUND is lost!", "boil two eggs"])
    assert near < 0 < far
    vectors = np.array([[1, 0, 0], [0.8, 0.6, 0], [0.6, 0.8, 0]])
    asked = np.array([[0.96, 0.28, 0], [0, 0, 1]])
    near, far = Neighbourhood(np.repeat(vectors, 4, axis=0)).distance(asked)
    assert near == pytest.approx(0)
    assert far > 5
