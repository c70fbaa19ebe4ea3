"""With `--rationale`, the attention layer learns from the marks of its training rows."""

from dataclasses import replace

import cpu_graphs
import numpy as np
import pytest
import toy

from taxotune.classifiers.bert.attention import pooler_weights
from taxotune.classifiers.families import family_named
from taxotune.classifiers.learner import Context
from taxotune.experiment.problem import Problem
from taxotune.metrics.words import find_words

PLAIN = toy.dataset(toy.rows(120))
HELD_OUT = PLAIN.split.held_out_rows(0).tolist()
TRAINING = PLAIN.split.training_rows(0).tolist()


@pytest.fixture
def trained(encoder):
    """Trains with marks on the first word of the given rows, which says nothing of the label."""
    family = family_named("bert-attention")
    space = family.space(toy.experiment(PLAIN, encoder).profile)
    params = space.completed({"epochs": 4, "learning_rate": 3e-3}, "params")

    def train(marked_rows):
        rows = [
            row._replace(rationale=(find_words(row.text)[0],)) if index in marked_rows else row
            for index, row in enumerate(PLAIN.rows)
        ]
        learner = family.learner_class()(params, Context(PLAIN.task))
        Problem.of(replace(PLAIN, rows=rows), "micro_f1").train(learner, 0)
        return learner

    return train


def share_led_by_the_first_word(learner):
    return np.mean([pooler_weights(learner, PLAIN.rows[r].text)[1].argmax() == 0 for r in HELD_OUT])


@pytest.mark.parametrize("as_on_a_gpu", [False, True])
def test_attention_follows_the_marks_though_some_rows_lack_them(trained, monkeypatch, as_on_a_gpu):
    if as_on_a_gpu:
        cpu_graphs.install(monkeypatch)
    assert share_led_by_the_first_word(trained(TRAINING[::2])) > 0.9


def test_marks_of_held_out_rows_change_nothing(trained):
    unmarked = trained([])
    assert trained(HELD_OUT).save() == unmarked.save()
    assert share_led_by_the_first_word(unmarked) < 0.5
