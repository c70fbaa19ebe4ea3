import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from taxotune.datasets.taxonomy import Taxonomy
from taxotune.metrics.bootstrap import estimate, f1_intervals
from taxotune.metrics.scores import Metric, label_counts

PATHS = [("a",), ("b",), ("b", "x"), ("b", "y"), ("c", "x")]
TREE = Taxonomy.from_paths(PATHS)
classes = st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=2, max_size=30)
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def score(name, gold, predicted, taxonomy=TREE):
    return Metric.parse(name).against(gold, taxonomy)(predicted)


@given(classes)
def test_with_one_path_a_text_they_agree_with_scikit_learn(pairs):
    truth, answers = np.transpose(pairs)
    gold, predicted = (TREE.encode([[PATHS[i]] for i in one]) for one in (truth, answers))
    tops = [[PATHS[i][0] for i in one] for one in (truth, answers)]
    for name, peer in {
        "mcc": metrics.matthews_corrcoef,
        "balanced_accuracy": metrics.balanced_accuracy_score,
    }.items():
        assert score(name, gold, predicted) == pytest.approx(peer(truth, answers))
        assert score(f"level1.{name}", gold, predicted) == pytest.approx(peer(*tops))
    occurring = np.flatnonzero((gold | predicted).any(axis=0))
    recall = metrics.recall_score(gold, predicted, average="macro", labels=occurring)
    assert score("macro_recall", gold, predicted) == pytest.approx(recall)


@given(st.integers(0, 1000))
def test_with_several_labels_a_text_they_go_by_presence_and_absence(seed):
    gold, predicted = np.random.default_rng(seed).random((2, 40, 3)) < 0.5
    flat = Taxonomy.from_paths([("a",), ("b",), ("c",)])
    mcc = metrics.matthews_corrcoef(gold.ravel(), predicted.ravel())
    by_label = list(map(metrics.balanced_accuracy_score, gold.T, predicted.T))
    assert score("mcc", gold, predicted, flat) == pytest.approx(mcc)
    assert score("balanced_accuracy", gold, predicted, flat) == pytest.approx(np.mean(by_label))


def test_the_intervals_of_a_function_and_of_a_category_hold_the_truth():
    random = np.random.default_rng(0)
    flat = Taxonomy.from_paths([("a",), ("b",)])
    held = []
    for _ in range(60):
        truth = random.random(150) < 0.5
        answers = truth ^ (random.random(150) < 0.2)
        gold, predicted = (np.column_stack([one, ~one]) for one in (truth, answers))
        low, high = estimate(gold, predicted, flat, Metric("mcc")).interval
        lows, highs = f1_intervals(*label_counts(gold, predicted), np.arange(150))
        assert high - low < 0.35 and highs[0] - lows[0] < 0.2
        held.append([low <= 0.6 <= high, lows[0] <= 0.8 <= highs[0]])
    assert np.mean(held, axis=0).min() >= 0.9
