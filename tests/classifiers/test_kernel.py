from dataclasses import replace

import numpy as np
import onnx
import pytest
import toy

from taxotune.classifiers.kernel.leave_one_out import left_out_predictions
from taxotune.classifiers.label_texts import label_rows
from taxotune.classifiers.learner import Context
from taxotune.classifiers.texts import Texts
from taxotune.datasets.rows import Row
from taxotune.datasets.task import Task

both_kinds = pytest.mark.parametrize("multi", [False, True], ids=["one path", "several"])


def validated(data, encoder, name="static", **changes):
    experiment = toy.experiment(data, encoder)
    validation = experiment.cross_validation(name, experiment.space(name).starts[0] | changes)
    validation.run()
    return validation


def best_paths(learner, texts):
    tree = learner.task.tree
    scores = learner.score(Texts.of([Row(text) for text in texts]))
    return [tree.nodes[leaf] for leaf in tree.leaves[scores[:, tree.leaves].argmax(axis=1)]]


def test_leave_one_out_scores_are_those_of_real_refits_without_each_group():
    random = np.random.default_rng(0)
    groups = random.integers(15, size=30)
    points = random.normal(size=(15, 4))[groups]
    targets = random.random((30, 3))
    kernel = np.exp(-np.square(points[:, None] - points).sum(axis=2) / 4)
    penalties = (0.01, 1.0)
    found = left_out_predictions(kernel, targets, groups, penalties)
    for penalty, predictions in zip(penalties, found, strict=True):
        for group in set(groups):
            out = groups == group
            kept = groups != group
            system = kernel[kept][:, kept] + penalty * np.eye(kept.sum())
            refitted = kernel[out][:, kept] @ np.linalg.solve(system, targets[kept])
            np.testing.assert_allclose(predictions[out], refitted, atol=1e-5)


def test_repeated_texts_with_random_labels_give_no_confidence(encoder):
    made = toy.rows(60, noise=1.0)
    assert (
        validated(toy.dataset(made * 3), encoder, label_names=False).predictions.scores.max() < 0.9
    )


@both_kinds
def test_landmarks_score_about_as_the_exact_form_does(multi, encoder):
    data = toy.dataset(toy.rows(450, multi=multi), folds=2)
    exact, linear = (validated(data, encoder, landmarks=count) for count in (4000, 100))
    assert len(exact.learner.weights) > 200
    assert len(linear.learner.weights) == 100
    assert linear.curve[-1] > exact.curve[-1] - 0.04 > 0.85


@both_kinds
def test_a_described_label_without_a_row_is_predicted(multi, encoder):
    crash = ("tech", "crash")
    made = [row for row in toy.rows(multi=multi) if crash not in row.labels]
    described = {crash: "a crash, a freeze or a bug"}
    data = replace(toy.dataset(made), task=Task.of(made, described), descriptions=described)
    learner = validated(data, encoder).learner
    texts = ["why the freeze again crash today", "please repay my money"]
    assert best_paths(learner, texts) == [crash, ("billing", "refund")]


def test_names_are_read_as_words_unless_only_held_out_rows_have_the_label():
    names = ["card_lost", "PlayMusic", "404", "rare"]
    rows = [Row("", ((name,),)) for name in names]
    task = Task.of(rows)
    named, used = label_rows(Context(task.without(task.targets(rows[3:]))), names=True)
    assert {named[row].text for row in used} == {"card lost", "Play Music"}


def test_unlabelled_texts_teach_words_that_no_labelled_text_has(encoder):
    known = {"refund": ("billing",), "crash": ("tech",)}
    made = [Row(f"{cue} {word}", (known[cue],)) for cue in known for word in toy.FILLER[:6]]
    new = {"refund": "cable", "crash": "tax"}
    extra = [Row(f"{cue} {new[cue]} {word}") for cue in known for word in toy.FILLER]
    data = replace(toy.dataset(made), unlabelled=extra)

    def margin(weight):
        learner = validated(data, encoder, unlabelled_weight=weight, label_names=False).learner
        scores = learner.score(Texts.of([Row("cable"), Row("tax")]))
        return scores[0, 0] - scores[1, 0]

    assert margin(0.2) > max(0.3, margin(0.0) + 0.2)


@both_kinds
def test_no_held_out_label_reaches_the_pseudo_labels(multi, encoder):
    data = toy.dataset(toy.rows(90, multi=multi))
    held_out = data.split.held_out_rows(0)
    # The worst case: the unlabelled texts are the held-out ones.
    data = replace(data, unlabelled=[Row(data.rows[row].text) for row in held_out])
    rows = list(data.rows)
    for row in held_out:
        rows[row] = rows[row]._replace(labels=(("greeting",),))
    relabelled = replace(data, rows=rows, task=Task.of(rows))
    honest, changed, without = (
        validated(one, encoder, unlabelled_weight=weight).predictions.scores
        for one, weight in [(data, 0.2), (relabelled, 0.2), (data, 0.0)]
    )
    first = slice(len(held_out))
    np.testing.assert_array_equal(honest[first], changed[first])
    assert not np.allclose(honest[first], without[first], atol=1e-3)
    assert not np.allclose(honest, changed, atol=1e-3)


@pytest.mark.slow
def test_int8_vectors_train_a_model_that_is_saved_as_a_graph(encoder):
    validation = validated(toy.dataset(toy.rows()), encoder, "kernel", int8=True)
    learner = validation.learner
    texts = toy.rows(10, seed=3)
    files = learner.save()
    assert validation.curve[-1] > 0.9
    assert "encoder.onnx" in files
    restored = type(learner)(learner.params, learner.context)
    restored.restore(files)
    np.testing.assert_allclose(
        restored.score(Texts.of(texts)), learner.score(Texts.of(texts)), atol=1e-5
    )
    assert restored.encoder.parts.windower.tokenizer is learner.encoder.parts.windower.tokenizer
    weights = onnx.load_from_string(files["encoder.onnx"]).graph.initializer
    assert max(weights, key=lambda one: np.prod(one.dims)).data_type == onnx.TensorProto.INT8


def test_tuning_draws_the_texts_of_a_label_together(encoder):
    data = toy.dataset(toy.rows(60), folds=2)
    texts = Texts.of(data.rows)
    leaves = data.task.targets(data.rows)[:, data.task.tree.leaves]

    def gap(validation):
        vectors = validation.learner.vectors(texts)
        same = leaves @ leaves.T
        return (vectors @ vectors.T)[same].mean() - (vectors @ vectors.T)[~same].mean()

    tuned = validated(data, encoder, "prototype", learning_rate=1e-2, epochs=10)
    assert gap(tuned) > 2 * gap(validated(data, encoder, "kernel"))
