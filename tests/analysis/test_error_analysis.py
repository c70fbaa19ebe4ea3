"""Error analysis, and what a page holds of it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from jinja2.utils import htmlsafe_json_dumps

from taxotune.analysis.error_analysis import NO_LABEL, ErrorAnalysis
from taxotune.analysis.report.errors_view import errors_view
from taxotune.datasets.rows import Row
from taxotune.datasets.task import Task
from taxotune.inference.pages import COMPACT_JSON
from taxotune.metrics.predictions import Predictions

X, Y, B = ("a", "x"), ("a", "y"), ("b",)


def analysis_of(gold, predicted, probabilities=None, text="text", known=(X, Y, B)):
    task = Task.of([Row("", (path,)) for path in known])
    rows = [Row(f"{text} {i}", tuple(own), position=i + 2) for i, own in enumerate(gold)]
    chosen = task.taxonomy.encode(predicted, sparse=task.wide)
    found = Predictions.of(task, rows, chosen, groups=np.arange(len(rows)))
    return ErrorAnalysis(found, rows, probabilities), task


def test_each_wrong_text_has_its_row_and_the_probabilities_of_its_own_labels():
    probabilities = np.array([[0.9, 0.1, 0.3, 0.6], [1, 0, 1, 0], [0.95, 0.05, 0.9, 0.05]])
    found, task = analysis_of([[X], [X], [B]], [[Y], [X], [X]], probabilities)
    assert found.table().drop(columns="place").values.tolist() == [
        [4, "text 2", "b", "0.0500", "a > x", "0.9000", 0.9],
        [2, "text 0", "a > x", "0.3000", "a > y", "0.6000", 0.6],
    ]
    a, b, x, y = map(task.taxonomy.column, [("a",), B, X, Y])
    assert found.confusions == {(x, y): 1, (b, a): 1, (NO_LABEL, x): 1}


def test_a_category_with_one_text_is_not_the_weakest_by_chance():
    found, _ = analysis_of([[X]] * 60 + [[B]], [[X]] * 20 + [[Y]] * 41)
    assert found.weakest(2)["category"].tolist() == ["a > x", "b"]


label_sets = st.lists(st.sampled_from([X, Y, B]), unique=True)


@given(st.lists(st.tuples(label_sets, label_sets), min_size=1, max_size=8))
def test_the_confusions_name_exactly_the_labels_that_are_wrong(pairs):
    found, _ = analysis_of(*zip(*pairs, strict=True))
    gold, predicted = found.predictions.gold, found.predictions.predicted
    assert len(found.mistakes) == (gold != predicted).any(axis=1).sum()
    for mistake in found.mistakes:
        row = mistake.row.position - 2
        missed, extra = (set(side) - {NO_LABEL} for side in zip(*mistake.confusions, strict=True))
        assert missed == set(np.flatnonzero(gold[row] > predicted[row]))
        assert extra == set(np.flatnonzero(predicted[row] > gold[row]))


@pytest.mark.parametrize("labels", [3, 22_625])
def test_a_page_stays_small_keeps_true_counts_and_says_what_it_left_out(labels):
    known = [(f"分類の名前 {i}",) for i in range(labels)]
    gold = [[known[i % 3]] for i in range(6000)]
    predicted = [[known[(i + 1) % 3]] for i in range(5999)] + [[known[1]]]
    found, task = analysis_of(gold, predicted, text="<長い文>" * 100, known=known)
    view = errors_view({"validation": found}, task)["validation"]
    assert len(htmlsafe_json_dumps(view, **COMPACT_JSON).encode()) < 3_700_000
    assert f"{len(view['texts']):,} of the 6,000 wrong texts" in view["left_out"]
    assert [count for *_, count in view["confusions"]] == [2000, 2000, 1999, 1]
    assert 6001 in [text[0] for text in view["texts"]], "the rarest confusion keeps its text"
    assert len(view["categories"]) == labels
