"""Sparse scores that hold every label must give what dense ones give."""

from dataclasses import replace

import numpy as np
import pytest
import toy
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csr_array
from sklearn.metrics import ndcg_score

from taxotune.datasets.matrices import dense, keep_largest
from taxotune.datasets.rows import Row
from taxotune.datasets.task import Task
from taxotune.errors import InputError
from taxotune.metrics.bootstrap import estimate
from taxotune.metrics.decoder_fit import fit_decoder
from taxotune.metrics.decoding import RULES, LabelCandidates
from taxotune.metrics.ranking import summarise_ranking, top_ends
from taxotune.metrics.scores import METRIC_NAMES, Metric, summarise
from taxotune.metrics.tree_scores import blend_down


def noisy(multi, seed):
    rows = toy.rows(60, multi=multi, seed=seed)
    task = Task.of(rows)
    gold = task.targets(rows)
    logits = 2 * gold + np.random.default_rng(seed).standard_normal(gold.shape)
    return task, replace(task, wide=True), gold, blend_down(-np.logaddexp(0, 1 - logits), task, 0)


@settings(max_examples=25)
@given(st.booleans(), st.sampled_from(RULES), st.sampled_from(METRIC_NAMES), st.integers(0, 99))
def test_decoding_ranking_and_figures_are_the_same(multi, rule, name, seed):
    task, wide, gold, scores = noisy(multi, seed)
    metric = Metric(name)
    decoder = fit_decoder(scores, gold, task, metric, rule)
    probabilities = decoder.probabilities(scores, task)
    chosen = LabelCandidates(probabilities, task).choose(decoder)
    sparse = LabelCandidates(csr_array(probabilities), wide).choose(decoder)
    np.testing.assert_array_equal(sparse.toarray(), chosen)
    assert summarise(csr_array(gold), sparse, task.tree) == summarise(gold, chosen, task.tree)
    assert estimate(csr_array(gold), sparse, task.taxonomy, metric).interval == pytest.approx(
        estimate(gold, chosen, task.taxonomy, metric).interval
    )
    np.testing.assert_allclose(
        top_ends(csr_array(probabilities), wide, 9), top_ends(probabilities, task, 9), atol=1e-6
    )


@pytest.mark.parametrize("rule", RULES)
def test_a_decoder_fitted_on_sparse_scores_is_the_same(rule):
    task, wide, gold, scores = noisy(True, 0)
    metric = Metric("micro_f1")
    decoder = fit_decoder(csr_array(scores), csr_array(gold), wide, metric, rule)
    expected = fit_decoder(scores, gold, task, metric, rule).decode(scores, task)
    np.testing.assert_array_equal(decoder.decode(csr_array(scores), wide).toarray(), expected)


@settings(max_examples=25)
@given(st.booleans(), st.sampled_from(RULES), st.integers(0, 99))
def test_short_lists_decode_to_whole_paths(multi, rule, seed):
    task, wide, gold, scores = noisy(multi, seed)
    best = scores.argsort(axis=1)[:, -2:].ravel()
    kept = task.tree.closed(np.arange(60).repeat(2), best, 60, sparse=False)
    kept[np.arange(60), task.tree.leaves[scores[:, task.tree.leaves].argmax(axis=1)]] = True
    short = csr_array(scores * task.tree.closed(*kept.nonzero(), 60, sparse=False))
    decoder = fit_decoder(short, csr_array(gold), wide, Metric("micro_f1"), rule)
    chosen = decoder.decode(short, wide)
    assert summarise(chosen, chosen, task.tree)["consistency"] == 1
    assert chosen.sum(axis=1).all() and not (dense(chosen) > (dense(short) > 0)).any()


def test_ranking_figures_agree_with_scikit_learn():
    random = np.random.default_rng(0)
    rows = [
        Row("", tuple((c,) for c in sorted({*random.choice([*"abcdefgh"], 3)}))) for _ in range(50)
    ]
    task = Task.of(rows)
    scores = random.random((50, 8), np.float32)
    gold = task.targets(rows)
    found = summarise_ranking(top_ends(scores, task, 5)[0], gold, task.taxonomy)
    for k in (1, 3, 5):
        hits = np.take_along_axis(gold, np.argsort(-scores)[:, :k], axis=1).sum(axis=1)
        assert found["ndcg_at"][str(k)] == pytest.approx(ndcg_score(gold, scores, k=k))
        assert found["precision_at"][str(k)] == pytest.approx(hits.mean() / k)
        assert found["recall_at"][str(k)] == pytest.approx((hits / gold.sum(axis=1)).mean())


@pytest.mark.parametrize("extra", [(), (("a", "x"), ("b", "z"))], ids=["one path", "several"])
def test_an_inner_node_is_ranked_only_where_paths_end_at_it(extra):
    ends = [("a",), ("a", "x"), ("b", "y"), ("b", "z")]
    rows = [Row("", (path,)) for path in ends]
    if extra:
        rows.append(Row("", extra))
    task = Task.of(rows)
    said = {"a": 0.6, "x": 0.1, "": 0.5, "b": 0.4, "y": 0.25, "z": 0.15}
    scores = np.float32([[said[node[-1]] for node in task.tree.nodes]])
    (top,), (values,) = top_ends(scores, task, 5)
    assert [task.taxonomy.nodes[column][-1] for column in top[:4]] == ["a", "y", "z", "x"]
    assert (top[4], values.tolist()) == (-1, pytest.approx([0.5, 0.25, 0.15, 0.1, 0]))


def test_metrics_that_rank_are_named_with_their_k():
    assert Metric.parse("nDCG@5") == Metric("ndcg", k=5)
    for wrong in ("ndcg", "ndcg@0", "level1.recall@3"):
        with pytest.raises(InputError, match="metric"):
            Metric.parse(wrong)


def test_each_row_keeps_its_largest_values():
    kept = keep_largest(csr_array(np.float32([[1, 3, 2], [0, 0, 5], [0, 0, 0]])), 2)
    assert kept.toarray().tolist() == [[0, 3, 2], [0, 0, 5], [0, 0, 0]]
