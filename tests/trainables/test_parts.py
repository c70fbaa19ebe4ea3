import math

import numpy as np
import pytest
import torch
import toy
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.svm import LinearSVC

from taxotune.corpus.rows import Row
from taxotune.corpus.task import Task
from taxotune.search_spaces.sparse import FEATURE_DEFAULTS, UNTUNED
from taxotune.trainables import pace
from taxotune.trainables.learner import Setting
from taxotune.trainables.metadata import describe_columns, metadata_tokens
from taxotune.trainables.neural.heads import ConditionalHead, MaxHead
from taxotune.trainables.neural.loop import Loop, plan_batches
from taxotune.trainables.sparse import linear
from taxotune.trainables.sparse.features import Features
from taxotune.trainables.texts import Cache, Texts

ROWS = toy.rows(200, multi=True, noise=0.2)
TASK = Task.of(ROWS)


def fitted(kind, params):
    learner = kind(params, Setting(TASK))
    learner.train(Texts.of(ROWS[:150]), TASK.targets(ROWS[:150]))
    return learner


@pytest.mark.parametrize(
    ("kind", "c"), [(linear.Svm, 0.1), (linear.Svm, 5), (linear.Logistic, 20), (linear.Ridge, 1)]
)
@pytest.mark.parametrize("strategy", ["flat", "local"])
def test_the_gram_solver_finds_the_model_that_the_row_solver_does(kind, c, strategy, monkeypatch):
    params, scores = FEATURE_DEFAULTS | {"C": c, "balance": 0.3, "strategy": strategy}, []
    for gram in (True, False):
        monkeypatch.setattr(linear, "prefers_gram", lambda *_, gram=gram: gram)
        learner = fitted(kind, params)
        assert bool(learner.training_rows) == gram
        scores.append(learner.score(Texts.of(ROWS[150:])))
    assert np.abs(scores[0] - scores[1]).mean() < 0.01


def test_a_model_with_too_many_weights_keeps_the_largest(monkeypatch):
    monkeypatch.setattr(linear, "prefers_gram", lambda *_: False)
    params, texts = FEATURE_DEFAULTS | {"C": 1}, Texts.of(ROWS[150:])
    whole = fitted(linear.Svm, params)
    monkeypatch.setattr(linear, "_MOST_WEIGHTS", whole.weights.size * 2 // 5)
    bounded = linear.Svm(params, Setting(TASK))
    bounded.restore(fitted(linear.Svm, params).save())
    assert bounded.weights.nnz <= 0.4 * whole.weights.size
    assert np.mean((bounded.score(texts) > 0.5) == (whole.score(texts) > 0.5)) > 0.95


def test_the_baseline_is_scikit_learns_default_pipeline():
    texts, vectoriser = [row.text for row in ROWS], TfidfVectorizer()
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
        cache.get(str(index), lambda: np.zeros(1000, np.uint8))
        cache.look_up("0")
    assert [key for key in map(str, range(20)) if cache.look_up(key) is not None] == ["0", "19"]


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
    head, logits = ConditionalHead(2, task, weighted=False), torch.zeros(1, 3, requires_grad=True)
    assert head.log_scores(logits).exp().tolist() == [[0.5, 0.5, 0.25]]
    head.loss(logits, torch.tensor([[0.0, 1, 0]])).sum().backward()
    assert logits.grad.tolist() == [[0.5, -0.5, 0]]


def test_the_max_head_lifts_a_parent_but_never_by_a_false_child():
    task = Task.of([Row("", (("a", "x"), ("b",)))])
    head, logits = (
        MaxHead(2, task, weighted=False),
        torch.tensor([[-1.0, 0, 2]], requires_grad=True),
    )
    scores = head.log_scores(logits)[0]
    assert scores[0] == scores[2]
    head.loss(logits, torch.tensor([[1.0, 0, 0]])).sum().backward()
    assert logits.grad[0].sign().tolist() == [-1, 1, 1]


def regression(most_rows=math.inf, rate=0.1):
    torch.manual_seed(0)
    network, inputs, lengths = torch.nn.Linear(3, 1), torch.randn(64, 3), np.ones(64)

    def losses(rows):
        if len(rows) > most_rows:
            raise torch.OutOfMemoryError
        return (network(inputs[rows])[:, 0] - inputs[rows, 0]) ** 2

    groups = [{"params": list(network.parameters()), "lr": rate}]
    return Loop(network, groups, losses, plan_batches(lengths, 3, 16, 0), lengths)


def test_running_out_of_memory_splits_batches_and_learns_the_same():
    roomy, tight = regression(), regression(most_rows=5)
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
    monkeypatch.setattr(pace.time, "monotonic", lambda: next(ticks))
    measured = pace.Pace(work_left=100, deadline=50)
    with pytest.raises(pace.OutOfTime, match="about 92 s"):
        for _ in range(10):
            measured.step(1)
