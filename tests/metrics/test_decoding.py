import numpy as np
import pytest
import toy
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from taxotune.datasets.rows import Row
from taxotune.datasets.task import Task
from taxotune.metrics.decoder_fit import cross_fitted_labels, fit_decoder
from taxotune.metrics.decoding import RULES, Decoder
from taxotune.metrics.scores import METRIC_NAMES, Metric, summarise
from taxotune.metrics.tree_scores import blend_down

MICRO = Metric("micro_f1")
PATHS = st.lists(st.sampled_from("abc"), min_size=1, max_size=3).map(tuple)


def noisy_scores(task, gold, seed, signal=2.0, shift=0.0):
    noise = np.random.default_rng(seed).standard_normal(gold.shape)
    return blend_down(np.log(expit(signal * (2 * gold - 1) + noise + shift)), task, 0)


def paths_of(chosen, task):
    return [
        {task.taxonomy.nodes[c] for c in np.flatnonzero(row[: len(task.taxonomy)])}
        for row in chosen
    ]


@given(
    st.lists(
        st.lists(PATHS, max_size=3) | st.lists(PATHS, min_size=1, max_size=1),
        min_size=1,
        max_size=20,
    )
    | st.lists(st.lists(PATHS, min_size=1, max_size=1), min_size=1, max_size=20),
    st.sampled_from(RULES),
    st.sampled_from(METRIC_NAMES),
    st.integers(0, 99),
)
def test_predictions_fit_the_tree_whatever_the_scores(label_sets, rule, metric, seed):
    rows = [Row("", tuple(paths)) for paths in [[("a",)], *label_sets]]
    task = Task.of(rows)
    gold = task.targets(rows)
    decoder = fit_decoder(noisy_scores(task, gold, seed), gold, task, Metric(metric), rule)
    wild = np.random.default_rng(seed).choice([0, 1e-9, 0.3, 1], (30, len(task.tree)))
    chosen = decoder.decode(wild.astype(np.float32), task)
    assert summarise(chosen, chosen, task.tree)["consistency"] == 1
    assert task.allows_empty or chosen.any(axis=1).all()
    assert not task.single_path or (chosen[:, task.tree.leaves].sum(axis=1) == 1).all()


@pytest.mark.parametrize("extra", [[], [(("A",), ("B", "x"))]], ids=["one path", "several"])
def test_a_shallow_leaf_and_an_inner_node_can_be_predicted(extra):
    label_sets = [(("A",),), (("B", "x"),), (("B", "y"),), (("B",),), *extra]
    rows = [Row("", labels) for labels in label_sets * 10]
    task = Task.of(rows)
    gold = task.targets(rows)
    chosen = cross_fitted_labels(noisy_scores(task, gold, 0, 5), gold, task, MICRO, "level")
    assert paths_of(chosen, task)[:4] == [
        {("A",)},
        {("B",), ("B", "x")},
        {("B",), ("B", "y")},
        {("B",)},
    ]


def test_only_a_task_with_empty_label_sets_gets_empty_predictions():
    labelled = [Row("", (("a",), ("b",))), Row("", (("b",),))]
    low = np.array([[0.1, 0.2]], dtype=np.float32)
    assert Decoder().decode(low, Task.of(labelled)).tolist() == [[False, True]]
    assert Decoder().decode(low, Task.of([*labelled, Row("")])).tolist() == [[False, False]]


@pytest.mark.parametrize(
    ("decoder", "expected"),
    [
        (Decoder(), "a"),
        (Decoder(descend=2), "a a>x"),
        (Decoder(thresholds=[0.5, 0.25]), "a a>x"),
        (Decoder(thresholds=[0.35, 0.5]), "a b"),
        (Decoder(label_thresholds={3: 0.1}), "a a>y"),
        (Decoder(rarity=1.0), "a b a>y"),
        (Decoder(count_model=[0.0, 3.0]), "a b a>x"),
    ],
)
def test_each_part_of_a_decoder_on_a_worked_case(decoder, expected):
    task = Task.of([Row("", (("a", "x"),))] * 8 + [Row("", (("a", "y"), ("b",)))])
    chosen = decoder.decode(np.array([[0.95, 0.4, 0.3, 0.2]], dtype=np.float32), task)
    assert " ".join(">".join(task.tree.nodes[c]) for c in np.flatnonzero(chosen)) == expected


@pytest.mark.parametrize("rule", [rule for rule in RULES if rule != "fixed"])
def test_fitting_recovers_scores_that_are_all_too_low(rule):
    rows = toy.rows(300, multi=True)
    task = Task.of(rows)
    gold = task.targets(rows)
    scores = noisy_scores(task, gold, 0, shift=-4)
    f1 = MICRO.against(gold, task.taxonomy)
    assert f1(cross_fitted_labels(scores, gold, task, MICRO, "fixed")) < 0.65
    assert f1(cross_fitted_labels(scores, gold, task, MICRO, rule)) > 0.9


def test_the_ranking_score_is_not_inflated_by_fitting_thresholds():
    metric = Metric("macro_f1")
    seen = []
    ranked = []
    fresh = []
    for seed in range(8):
        truth = np.random.default_rng(seed).random((2150, 30)) < 0.25
        rows = [Row("", tuple((f"l{c}",) for c in np.flatnonzero(row))) for row in truth]
        task = Task.of(rows)
        gold = task.targets(rows)
        scores = noisy_scores(task, gold, seed + 100, signal=0.5)
        decoder = fit_decoder(scores[:150], gold[:150], task, metric, "label")
        on_validation = metric.against(gold[:150], task.taxonomy)
        seen.append(on_validation(decoder.decode(scores[:150], task)))
        ranked.append(
            on_validation(cross_fitted_labels(scores[:150], gold[:150], task, metric, "label"))
        )
        fresh.append(metric.against(gold[150:], task.taxonomy)(decoder.decode(scores[150:], task)))
    assert np.mean(seen) > np.mean(fresh) + 0.02
    assert np.mean(ranked) < np.mean(fresh) + 0.005


def test_the_metric_decides_which_path_is_best():
    rows = [Row("", (path,)) for path in [("a", "x"), ("a", "y"), ("b", "z")]]
    task = Task.of(rows)
    scores = np.array([[0.6, 0.4, 0.31, 0.29, 0.4]], dtype=np.float32)
    gold = task.targets(rows)
    tops = {}
    for metric in ("accuracy", "level1.accuracy"):
        fitted = fit_decoder(gold.astype(np.float32), gold, task, Metric.parse(metric), "level")
        tops[metric] = (
            Decoder(level_weights=fitted.level_weights).decode(scores, task)[0, :2].tolist()
        )
    assert tops == {"accuracy": [False, True], "level1.accuracy": [True, False]}
