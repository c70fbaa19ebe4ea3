import math

import numpy as np
import pytest
import torch
import toy
from scipy.special import logit
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.svm import LinearSVC

from taxotune.classifiers import deadline
from taxotune.classifiers.baselines import gram, linear, solvers
from taxotune.classifiers.baselines.counts import learn_words, word_counts
from taxotune.classifiers.baselines.features import Features
from taxotune.classifiers.bert.dropout import QuickDropout
from taxotune.classifiers.bert.loop import Loop, plan_batches
from taxotune.classifiers.bert.mlp import Mlp
from taxotune.classifiers.germeval.capsule import route
from taxotune.classifiers.heads import ConditionalHead, MaxHead
from taxotune.classifiers.learner import Context
from taxotune.classifiers.metadata import describe_columns, metadata_tokens
from taxotune.classifiers.texts import Cache, Texts
from taxotune.datasets.rows import Row
from taxotune.datasets.task import Task
from taxotune.search_spaces.baselines import FEATURE_DEFAULTS, UNTUNED
from taxotune.search_spaces.bert import mlp_space

ROWS = toy.rows(200, multi=True, noise=0.2)
TASK = Task.of(ROWS)


def fitted(kind, params):
    learner = kind(params, Context(TASK))
    learner.train(Texts.of(ROWS[:150]), TASK.targets(ROWS[:150]))
    return learner


@pytest.mark.parametrize(
    ("kind", "c"), [(linear.Svm, 0.1), (linear.Svm, 5), (linear.Logistic, 20), (linear.Ridge, 1)]
)
@pytest.mark.parametrize("strategy", ["flat", "local"])
def test_the_gram_solver_finds_the_model_that_the_block_solver_does(kind, c, strategy, monkeypatch):
    params = FEATURE_DEFAULTS | {"C": c, "balance": 0.3, "strategy": strategy}
    scores = []
    monkeypatch.setattr(solvers, "_ROWS_IN_A_BLOCK", 50)
    monkeypatch.setattr(solvers, "_LABELS_AT_ONCE", 3)
    for at_once in (True, False):
        monkeypatch.setattr(linear, "prefers_gram", lambda *_, answer=at_once: answer)
        learner = fitted(kind, params)
        assert bool(learner.training_rows) == at_once
        scores.append(learner.score(Texts.of(ROWS[150:])))
    assert np.abs(scores[0] - scores[1]).mean() < 0.01


@pytest.mark.parametrize("kind", [linear.Logistic, linear.Ridge])
def test_the_solver_finds_scikit_learns_model(kind):
    learner = fitted(kind, FEATURE_DEFAULTS | {"C": 5})
    texts = Texts.of(ROWS)
    inputs = learner.features.transform(texts).toarray()
    inputs = np.column_stack([inputs, np.ones(len(ROWS))])
    labels = TASK.targets(ROWS)[:150, 0]
    peer = LogisticRegression(C=5) if kind is linear.Logistic else RidgeClassifier(1 / (2 * 5))
    peer.set_params(fit_intercept=False).fit(inputs[:150], labels)
    margins = logit(learner.score(texts)[:, 0]) / learner.log_odds_per_margin
    np.testing.assert_allclose(margins[150:], peer.decision_function(inputs[150:]), atol=0.1)


@pytest.mark.parametrize("most_weights", [10, 3000, 10**9])
def test_new_texts_score_as_validation_rows_do(most_weights, monkeypatch):
    monkeypatch.setattr(gram, "_MOST_DENSE_WEIGHTS", most_weights)
    monkeypatch.setattr(gram, "_LEAST_EFFECT", 0)
    pool = Texts.of(ROWS)
    learner = linear.Svm(FEATURE_DEFAULTS | {"C": 1}, Context(TASK))
    learner.train(pool.take(np.arange(150)), TASK.targets(ROWS[:150]))
    assert learner.training_rows
    held_out = learner.score(pool.take(np.arange(150, 200)))
    np.testing.assert_allclose(learner.score(Texts.of(ROWS[150:])), held_out, atol=1e-4)


@pytest.mark.parametrize(
    "change", [{"tokens": "pieces"}, {"stop_words": 5}, {"idf": False}, {"naive_bayes": True}]
)
def test_each_part_of_a_published_system_changes_the_model_and_is_saved(change):
    params = FEATURE_DEFAULTS | {"C": 20, "char_weight": 0}
    texts = Texts.of(ROWS[150:])
    changed = fitted(linear.Logistic, params | change)
    restored = linear.Logistic(params, Context(TASK))
    restored.restore(changed.save())
    np.testing.assert_allclose(restored.score(texts), changed.score(texts), atol=1e-6)
    assert np.abs(changed.score(texts) - fitted(linear.Logistic, params).score(texts)).max() > 0.01
    assert changed.save() == fitted(linear.Logistic, params | change).save()


def test_stop_words_are_the_commonest_and_leave_before_ngrams_are_made():
    assert learn_words(["the cat", "the dog dog dog", "the cat"], "words", 2)[1] == ["the", "cat"]
    dropped = word_counts(["red the dog"], "words", 2, "", ["the"])
    assert dropped.indices.tolist() == word_counts(["red dog"], "words", 2).indices.tolist()


def test_routing_sends_capsules_to_the_label_whose_votes_agree():
    votes = torch.tensor([[0.2, 0.5], [0.2, 0.5], [0.2, -0.4], [0.2, -0.4]])
    first, later = (route(torch.ones(4, 1, 1), votes[:, None, None], n)[0, 0] for n in (1, 3))
    assert first.tolist() == pytest.approx([0.64 / 1.64, 0.04 / 1.04], abs=1e-4)
    # The last two capsules vote against the second label, and so move to the first.
    assert later[0] > first[0]


def test_a_vector_file_tells_of_names_that_training_never_saw(tmp_path):
    names = {f"Ann Lee{n}": 1 if row.labels[0][0] == "tech" else -1 for n, row in enumerate(ROWS)}
    lines = (f"{name.replace(' ', '_')} {sign} 1\n" for name, sign in names.items())
    file = tmp_path / "names.vec"
    file.write_text("".join(lines))
    rows = [Row("same", row.labels, (name,)) for row, name in zip(ROWS, names, strict=True)]
    params = mlp_space(toy.experiment(toy.dataset(rows)).profile).starts[0]
    learner = Mlp(params, Context(TASK, metadata_vectors=str(file)))
    learner.train(Texts.of(rows[:150]), TASK.targets(rows[:150]))
    file.unlink()
    restored = Mlp(params, Context(TASK))
    restored.restore(learner.save())
    scores = restored.score(Texts.of(rows[150:]))[:, TASK.tree.column(("tech",))]
    is_tech = np.array(list(names.values()))[150:] > 0
    assert scores[is_tech].min() > scores[~is_tech].max() + 0.1


def test_a_model_with_too_many_weights_keeps_the_largest(monkeypatch):
    monkeypatch.setattr(linear, "prefers_gram", lambda *_: False)
    params = FEATURE_DEFAULTS | {"C": 1}
    texts = Texts.of(ROWS[150:])
    whole = fitted(linear.Svm, params)
    monkeypatch.setattr(linear, "_MOST_WEIGHTS", whole._by_feature.weights.size * 2 // 5)
    bounded = linear.Svm(params, Context(TASK))
    bounded.restore(fitted(linear.Svm, params).save())
    assert bounded._by_feature.weights.nnz <= 0.4 * whole._by_feature.weights.size
    assert np.mean((bounded.score(texts) > 0.5) == (whole.score(texts) > 0.5)) > 0.95


def test_the_baseline_is_scikit_learns_default_pipeline():
    texts = [row.text for row in ROWS]
    vectoriser = TfidfVectorizer()
    inputs = vectoriser.fit_transform(texts[:150])
    expected = LinearSVC().fit(inputs, TASK.targets(ROWS[:150])[:, 0])
    margins = expected.decision_function(vectoriser.transform(texts[150:]))
    ours = fitted(linear.Svm, UNTUNED).score(Texts.of(ROWS[150:]))[:, 0]
    np.testing.assert_allclose(np.log(ours / (1 - ours)) / 4, margins, atol=0.05)


def test_held_out_rows_change_neither_vocabulary_nor_idf():
    training = np.arange(100)
    alone = Features.fit(FEATURE_DEFAULTS, Texts.of(ROWS[:100]))
    pooled = Features.fit(
        FEATURE_DEFAULTS, Texts.of([*ROWS[:100], Row("novel the the")]).take(training)
    )
    assert alone.save() == pooled.save()


def test_two_inputs_of_one_size_get_their_own_results():
    cache = Cache()
    lengths = [
        Texts.of([Row(text)], cache).per_text("key", lambda pool: np.array([len(pool[0])]))[0]
        for text in ("a", "bb")
    ]
    assert lengths == [1, 2]


def test_the_cache_stays_within_its_capacity():
    cache = Cache(capacity=2500)
    for index in range(20):
        cache.keep(str(index), np.zeros(1000, np.uint8), 1000)
        cache.look_up("0")
    assert [key for key in map(str, range(20)) if cache.look_up(key) is not None] == ["0", "19"]


def test_what_was_dear_to_make_outlasts_what_was_cheap():
    cache = Cache(capacity=2500)
    for key, seconds in {"vectors": 10, "counts": 0, "more counts": 0}.items():
        cache.keep(key, key, 1000, seconds)
    assert [cache.look_up(key) for key in ("vectors", "counts")] == ["vectors", None]


@pytest.mark.parametrize(
    ("cells", "kind"),
    [
        (["Ann Lee, Bo Chen", "Bo Chen", "Cy Dunn"], "names"),
        (["9783641117016", "9783641999999", "9780570304891"], "code"),
        (["AB-120", "AB-129", "ZX-700"], "code"),
        (["2014-02-25", "2014-03-01", "1998-06-08"], "date"),
        (["25.02.2014", "1.3.2014", "08.06.1998"], "date"),
        (["9.5", "10", "1200"], "number"),
    ],
)
def test_metadata_that_is_alike_shares_more_tokens(cells, kind):
    others = [str(value) for value in range(20, 1000, 10)] if kind == "number" else []
    columns = describe_columns([(cell,) for cell in [*cells, *others, ""]])
    first, near, far = (set(metadata_tokens((cell,), columns)[0]) for cell in cells)
    assert columns[0]["kind"] == kind
    assert len(first & near) > len(first & far)


def test_the_conditional_head_multiplies_down_and_ignores_other_branches():
    task = Task.of([Row("", (("a", "x"), ("b",))), Row("", (("b",),))])
    head = ConditionalHead(2, task, weighted=False)
    logits = torch.zeros(1, 3, requires_grad=True)
    assert head.log_scores(logits).exp().tolist() == [[0.5, 0.5, 0.25]]
    head.loss(logits, torch.tensor([[0.0, 1, 0]])).sum().backward()
    assert logits.grad.tolist() == [[0.5, -0.5, 0]]


def test_the_max_head_lifts_a_parent_but_never_by_a_false_child():
    task = Task.of([Row("", (("a", "x"), ("b",)))])
    head = MaxHead(2, task, weighted=False)
    logits = torch.tensor([[-1.0, 0, 2]], requires_grad=True)
    scores = head.log_scores(logits)[0]
    assert scores[0] == scores[2]
    head.loss(logits, torch.tensor([[1.0, 0, 0]])).sum().backward()
    assert logits.grad[0].sign().tolist() == [-1, 1, 1]


def regression(most_rows=math.inf, rate=0.1):
    torch.manual_seed(0)
    network = torch.nn.Linear(3, 1)
    inputs = torch.randn(64, 3)
    lengths = np.ones(64)

    def losses(rows, _):
        if len(rows) > most_rows:
            raise torch.OutOfMemoryError
        return (network(inputs[rows])[:, 0] - inputs[rows, 0]) ** 2

    groups = [{"params": list(network.parameters()), "lr": rate}]
    return Loop(network, groups, losses, plan_batches(lengths, 3, 16, 0), lengths)


def test_running_out_of_memory_splits_batches_and_learns_the_same():
    roomy = regression()
    tight = regression(most_rows=5)
    roomy.run(1.0)
    tight.run(1.0)
    assert tight.pieces == 4
    torch.testing.assert_close(tight.network.weight, roomy.network.weight)
    with pytest.raises(torch.OutOfMemoryError):
        regression(most_rows=0).run(1.0)


def test_divergence_is_an_error():
    with pytest.raises(FloatingPointError, match="diverged"):
        regression(rate=1e30).run(1.0)


def test_batches_hold_every_row_once_with_little_padding():
    lengths = np.random.default_rng(0).integers(3, 60, 2000)
    batches = plan_batches(lengths, 1, 16, 0)
    assert sorted(np.concatenate(batches)) == list(range(2000))
    assert sum(len(rows) * lengths[rows].max() for rows in batches) < 1.05 * lengths.sum()


def test_work_that_cannot_end_in_time_gives_up_after_a_few_steps(monkeypatch):
    ticks = iter(range(1000))
    monkeypatch.setattr(deadline.time, "monotonic", lambda: next(ticks))
    measured = deadline.DeadlineGuard(work_left=100, deadline=50)
    with pytest.raises(deadline.OutOfTime, match="about 92 s"):
        for _ in range(10):
            measured.step(1)


@pytest.mark.parametrize("rate", [0.1, 0.6])
def test_quick_dropout_drops_its_share_and_keeps_the_mean(rate):
    torch.manual_seed(0)
    dropout = QuickDropout(rate)
    ones = torch.ones(40_001, 4)
    assert (dropout(ones) == 0).float().mean(dim=0).tolist() == pytest.approx([rate] * 4, abs=0.01)
    assert dropout(ones).mean() == pytest.approx(1, abs=0.01)
    assert dropout.eval()(ones).equal(ones)
