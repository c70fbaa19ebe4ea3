import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import accuracy_score, precision_recall_fscore_support

from taxotune.datasets.taxonomy import Taxonomy
from taxotune.errors import InputError
from taxotune.metrics.scores import METRIC_NAMES, Metric, summarise

TREE = Taxonomy.from_paths([("a", "x"), ("a", "y", "z"), ("a", "y", "w"), ("b", "x"), ("c",)])


@given(st.integers(0, 10**6), st.integers(1, 30), st.floats(0.05, 0.9))
def test_metrics_agree_with_scikit_learn(seed, rows, density):
    gold, predicted = np.random.default_rng(seed).random((2, rows, len(TREE))) < density
    summary = summarise(gold, predicted, TREE)
    for level, figures in [(None, summary), *enumerate(summary["levels"], start=1)]:
        columns = Metric("accuracy", level).columns(TREE)
        truth = gold[:, columns]
        guess = predicted[:, columns]
        assert figures["accuracy"] == pytest.approx(accuracy_score(truth, guess))
        occurring = np.flatnonzero((truth | guess).any(axis=0))
        for kind in ("micro", "macro", "weighted") if truth.any() else ():
            expected = precision_recall_fscore_support(
                truth, guess, labels=occurring, average=kind, zero_division=0
            )
            ours = [figures[f"{kind}_{name}"] for name in ("precision", "recall", "f1")]
            assert ours == pytest.approx(expected[:3])
        for name in [name for name in METRIC_NAMES if name not in ("mcc", "balanced_accuracy")]:
            assert Metric(name, level).against(gold, TREE)(predicted) == pytest.approx(
                figures[name]
            )
    f1 = precision_recall_fscore_support(gold, predicted, zero_division=0)[2]
    for category in summary["categories"]:
        assert category["f1"] == pytest.approx(f1[TREE.column(tuple(category["label"]))])


def test_a_child_without_its_parent_is_inconsistent():
    gold = TREE.encode([[("a", "x")]] * 4)
    predicted = gold.copy()
    predicted[0, TREE.column(("a",))] = False
    assert summarise(gold, predicted, TREE)["consistency"] == 0.75


def test_a_misspelt_metric_gets_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean 'macro_f1'"):
        Metric.parse("macrof1")
