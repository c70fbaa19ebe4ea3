"""A validation figure must be what fresh rows would give."""

from dataclasses import replace

import numpy as np
import pytest
import toy

from taxotune.classifiers.families import BUILT_IN
from taxotune.classifiers.learner import Context
from taxotune.datasets.rows import Row
from taxotune.datasets.task import Task
from taxotune.experiment.cross_validation import CrossValidation
from taxotune.experiment.problem import Problem
from taxotune.metrics.scores import Metric


def validated(data, name, **params):
    family = BUILT_IN[name]
    start = family.space(toy.experiment(data).profile).starts[0]
    validation = CrossValidation(
        Problem.of(data, "micro_f1"), family, start | params, Context(data.task)
    )
    validation.run()
    return validation


@pytest.mark.parametrize(("name", "params"), [("knn", {}), ("mlp", {"epochs": 2})])
def test_a_held_out_label_changes_nothing_that_its_row_is_judged_by(name, params):
    data = toy.dataset(toy.rows(90, multi=True, noise=0.2))
    data = replace(data, split=data.split.first(1))
    row, rows = data.split.validation_rows()[0], list(data.rows)
    rows[row] = rows[row]._replace(labels=(("billing", "other"), ("greeting",), ("tech", "other")))
    changed = replace(data, rows=rows, task=Task.of(rows))
    assert changed.task.counts != data.task.counts
    before, after = (validated(one, name, **params) for one in (data, changed))
    np.testing.assert_array_equal(before.predictions.scores, after.predictions.scores)
    np.testing.assert_array_equal(before.predictions.predicted[0], after.predictions.predicted[0])


def test_each_validation_row_has_the_counts_of_its_own_training_rows():
    data = toy.dataset(toy.rows(60, multi=True))
    for place, row in enumerate(data.split.validation_rows()):
        training = [data.rows[i] for i in data.split.training_rows(data.split.fold_of_row[row])]
        own = replace(data.task, counts=tuple(data.task.targets(training).sum(axis=0)))
        found = data.validation_task.log_frequency_at(place, np.arange(len(own.tree)))
        np.testing.assert_array_equal(found, own.log_frequency)


@pytest.mark.parametrize(
    ("name", "params"),
    [("svm", {}), ("forest", {"trees": 20}), ("mlp", {"head": "conditional"})],
)
@pytest.mark.parametrize("multi", [False, True])
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_a_label_with_one_text_is_missed_as_it_would_be_in_fresh_rows(name, params, multi):
    rare = [Row(f"word{i}", ((f"rare{i}", "only"),)) for i in range(30)]
    data = toy.dataset(toy.rows(70, multi=multi) + rare)
    validation = validated(data, name, **params)
    assert validation.curve[-1] > 0.4
    assert validation.predictions.score(Metric("accuracy")) <= 0.7
    gold = data.task.targets([data.rows[row] for row in data.split.validation_rows()])
    assert not (validation.predictions.predicted & gold)[data.split.validation_rows() >= 70].any()
