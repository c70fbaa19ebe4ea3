"""What every family must do."""

import copy
import gc
import weakref
from dataclasses import replace
from functools import cache

import cpu_graphs
import numpy as np
import pytest
import torch
import toy

from taxotune.classifiers.bert import freezing
from taxotune.classifiers.families import BUILT_IN
from taxotune.classifiers.heads import HEADS
from taxotune.classifiers.learner import Context
from taxotune.classifiers.texts import Texts
from taxotune.classifiers.threads import limited_threads
from taxotune.datasets.rows import Row
from taxotune.experiment.cross_validation import CrossValidation
from taxotune.experiment.problem import Problem
from taxotune.search_spaces.ranges import Choice

every_family = pytest.mark.parametrize("name", BUILT_IN)
# The test encoder is random, and so needs a far higher rate than a pretrained one.
FOR_A_RANDOM_ENCODER = {"learning_rate": 3e-3, "epochs": 10, "train_word_vectors": True}


@pytest.fixture(autouse=True)
def one_thread():
    with limited_threads(1):
        yield


@cache
def problem_of(multi=False, metadata=False, count=150, folds=1):
    """Each fold is one more training, so only the tests of folds have several."""
    rows = toy.rows(count, multi=multi)
    if metadata:
        rows = [row._replace(metadata=(f"{row.labels[0][0]} team",)) for row in rows]
    data = toy.dataset(rows)
    data = replace(data, split=data.split.first(folds))
    return data, Problem.of(data, "micro_f1")


def set_up(name, encoder, **kind):
    (data, problem), family = problem_of(**kind), BUILT_IN[name]
    space = family.space(toy.experiment(data, encoder).profile)
    params = space.starts[0] | (FOR_A_RANDOM_ENCODER if name.startswith("bert") else {})
    if "gamma" in params and "tfidf_share" in params:
        # Choosing these is most of a small fit's time, and has tests of its own.
        params |= {"gamma": 2.0, "tfidf_share": 0.25, "epochs": 1}
    if family.pretrained == "word vectors" and family.trains_in_steps:
        params |= {"epochs": 12, "filters": 32, "learning_rate": 0.01}
    return problem, family, space, params


def trained(problem, family, params, shares=(1.0,), seed=0):
    learner = family.learner_class()(params, Context(problem.task, seed))
    for share in shares:
        problem.train(learner, 0, share)
    return learner


@every_family
@pytest.mark.parametrize("multi", [False, True], ids=["one path", "several"])
def test_it_learns_and_a_restored_copy_scores_the_same(name, multi, encoder):
    # On several labels, one fold's 50 rows are too few to judge the weakest family by.
    folds = 3 if (name, multi) == ("capsule", True) else 1
    problem, family, _, params = set_up(name, encoder, multi=multi, folds=folds)
    validation = CrossValidation(problem, family, params, Context(problem.task))
    # Always giving the commonest path scores under 0.45.
    assert validation.run() > 0.65
    fresh = [*toy.rows(20, seed=5), Row(""), Row("ünseen 文字 " * 500)]
    scores = validation.learner.score(Texts.of(fresh))
    assert scores.shape == (22, len(problem.task.tree))
    assert ((scores >= 0) & (scores <= 1)).all()
    files = validation.learner.save()
    assert all(file.endswith((".json", ".safetensors")) for file in files)
    restored = family.learner_class()(params, Context(problem.task))
    restored.restore(files)
    np.testing.assert_allclose(restored.score(Texts.of(fresh)), scores, atol=1e-5)
    np.testing.assert_allclose(restored.score(Texts.of(fresh[3:4])), scores[3:4], atol=1e-4)


@every_family
def test_training_in_rungs_ends_where_one_run_does(name, encoder):
    problem, family, _, params = set_up(name, encoder)
    params |= {"epochs": 2}
    at_once, in_rungs, a_third = (
        trained(problem, family, params, shares).score(problem.texts)
        for shares in [(1.0,), (1 / 9, 1 / 3, 1.0), (1 / 3,)]
    )
    np.testing.assert_array_equal(in_rungs, at_once)
    assert not np.allclose(a_third, at_once)


@every_family
def test_it_says_whether_a_seed_changes_it(name, encoder):
    problem, family, _, params = set_up(name, encoder)
    one, other = (
        trained(problem, family, params | {"epochs": 1}, seed=seed).score(problem.texts)
        for seed in (0, 1)
    )
    assert np.array_equal(one, other) != family.seeded


@every_family
def test_a_trial_goes_on_from_a_checkpoint_as_if_never_cut_and_leaves_no_learner(name, encoder):
    problem, family, _, params = set_up(name, encoder, count=48, folds=2)
    params, saved, learners = params | {"epochs": 2}, [], weakref.WeakSet()

    def save(validation):
        saved.append(validation.save_progress())
        learners.add(validation.learner)

    # A learner in a cycle would keep its weights until the garbage collector came.
    gc.disable()
    try:
        whole = CrossValidation(problem, family, params, Context(problem.task), save)
        whole.run()
        curve, scores = whole.curve, whole.predictions.scores
        assert list(learners) == [whole.learner]
        del whole
        assert not learners
    finally:
        gc.enable()
    for checkpoint in (saved[len(saved) // 2], saved[-1]):
        resumed = CrossValidation(problem, family, params, Context(problem.task))
        resumed.restore_progress(copy.copy(checkpoint))
        resumed.run()
        assert resumed.curve == curve
        np.testing.assert_array_equal(resumed.predictions.scores, scores)


@pytest.mark.slow
@every_family
def test_each_searched_parameter_changes_the_model(name, encoder):
    problem, family, space, params = set_up(name, encoder, multi=True, metadata=True, count=72)
    params |= {"epochs": 2, "trees": 10}

    @cache
    def scores_of(config):
        return trained(problem, family, dict(config)).score(problem.texts)

    # The decoding rule acts after the learner, and has tests of its own.
    for parameter in sorted(set(space.ranges) - {"decoding"}):
        searched = space.ranges[parameter]
        values = searched.values if isinstance(searched, Choice) else (searched.low, searched.high)
        # The max head is the flat one until a child outscores its parent, as the next test shows.
        values = [value for value in values if (parameter, value) != ("head", "max")]
        if len(values) > 1:
            first, last = (
                scores_of(tuple((params | {parameter: value}).items()))
                for value in (values[0], values[-1])
            )
            assert np.abs(first - last).max() > 1e-6, parameter


def test_the_max_head_differs_from_the_flat_one_where_a_child_outscores_its_parent():
    task = problem_of(multi=True)[1].task
    flat, largest = (HEADS[name](4, task, weighted=False) for name in ("flat", "max"))
    parent, child = task.tree.column(("tech",)), task.tree.column(("tech", "crash"))
    logits = torch.full((1, len(task.tree)), -2.0)
    logits[0, child] = 1
    targets = torch.tensor(task.targets([Row("", (("tech", "crash"),))])).float()
    assert largest.log_scores(logits)[0, parent] == flat.log_scores(logits)[0, child]
    assert largest.loss(logits, targets) < flat.loss(logits, targets) - 1


@every_family
def test_it_learns_from_metadata(name, encoder):
    problem, family, _, params = set_up(name, encoder, metadata=True)
    rows = [Row("please", metadata=(f"{team} team",)) for team in ("tech", "billing")]
    scores = trained(problem, family, params).score(Texts.of(rows))
    tech = problem.task.tree.column(("tech",))
    assert scores[0, tech] > scores[1, tech] + 0.02


@pytest.mark.parametrize("name", ["embedding", "bert", "cnn"])
def test_trials_that_differ_only_in_length_do_not_share_a_cache_entry(name, encoder):
    problem, family, _, params = set_up(name, encoder)
    long, short = (
        trained(problem, family, params | {"max_length": length, "epochs": 1}).score(problem.texts)
        for length in (32, 8)
    )
    assert not np.allclose(long, short, atol=1e-4)


@pytest.mark.parametrize("name", ["mlp", "embedding", "bert"])
@pytest.mark.parametrize("head", ["level", "conditional", "max"])
@pytest.mark.parametrize("multi", [False, True], ids=["one path", "several"])
def test_every_head_learns(name, head, multi, encoder):
    problem, family, _, params = set_up(name, encoder, multi=multi)
    validation = CrossValidation(problem, family, params | {"head": head}, Context(problem.task))
    while validation.rungs[len(validation.curve)].share < 1:
        validation.run_next_rung()
    assert validation.run_next_rung() > 0.65
    if head != "level":
        tree, scores = problem.task.tree, validation.predictions.scores
        assert (scores[:, tree.levels[1]] <= scores[:, tree.parents[tree.levels[1]]] + 1e-6).all()


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("cnn", {"strategy": "local"}),
        ("bert", {"trained_layers": 0.5, "train_word_vectors": False, "epochs": 20}),
    ],
)
def test_a_shortcut_in_training_learns_and_scores_as_the_saved_model_does(name, change, encoder):
    problem, family, _, params = set_up(name, encoder, multi=True)
    validation = CrossValidation(problem, family, params | change, Context(problem.task))
    assert validation.run() > 0.65
    restored = family.learner_class()(params | change, Context(problem.task))
    restored.restore(validation.learner.save())
    held_out = Texts.of(
        [Row(text) for text in problem.texts.take(problem.split.held_out_rows(0)).strings]
    )
    np.testing.assert_allclose(
        restored.score(held_out), validation.predictions.scores[-len(held_out) :], atol=5e-3
    )


def test_frozen_layers_run_once_for_all_trials(encoder, monkeypatch):
    (data, _), (_, family, _, params) = problem_of(), set_up("bert", encoder)
    problem, runs, real = Problem.of(data, "micro_f1"), [], freezing.states_below
    monkeypatch.setattr(freezing, "states_below", lambda *given: runs.append(1) or real(*given))
    params |= {"trained_layers": 0.5, "train_word_vectors": False, "epochs": 1}
    first, second = (trained(problem, family, params).score(problem.texts) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    trained(problem, family, params | {"max_length": 8})
    assert len(runs) == 2


@pytest.mark.parametrize(
    ("name", "change"),
    [
        *((name, {}) for name in ("embedding", "bert-attention", "cnn", "capsule")),
        ("bert", {"trained_layers": 0.5, "train_word_vectors": False}),
    ],
)
def test_a_family_that_says_so_can_be_replayed_as_a_graph(name, change, encoder, monkeypatch):
    problem, family, _, params = set_up(name, encoder, metadata=True)
    if not torch.cuda.is_available():
        cpu_graphs.install(monkeypatch)
    learner = trained(problem, family, params | change | {"batch_size": 10, "epochs": 4}, [0.9])
    assert learner.loop.graphs.recorded
    top, scores = problem.task.tree.levels[0], learner.score(problem.texts)
    assert np.mean(scores[:, top].argmax(axis=1) == problem.targets[:, top].argmax(axis=1)) > 0.8
