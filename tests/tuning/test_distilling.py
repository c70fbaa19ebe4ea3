"""Distilling, from a sweep that the first release stored."""

import shutil
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import toy

import taxotune
from taxotune.experiment.problem import PseudoLabels
from taxotune.inference.predictor import Predictor
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.tuning.distill import distill
from taxotune.tuning.distill.pseudo_labels import pseudo_labels
from taxotune.tuning.warm_start import WarmStart

STORED = Path(__file__).parents[1] / "store/format-2/sweep"


def unlabelled(count, **keywords):
    return [row._replace(labels=()) for row in toy.rows(count, seed=7, **keywords)]


def test_a_student_is_written_with_both_scores_and_can_abstain(tmp_path, monkeypatch):
    monkeypatch.setattr(distill, "_best_of_the_sweep", lambda *_: None)
    data = SweepFolder.open(STORED).data
    texts = [row.text for row in unlabelled(60) + data.rows[:5]]
    with pytest.warns(UserWarning, match="Left out 5"):
        found = taxotune.distill(STORED, tmp_path / "m", max_predict_time="1s", unlabelled=texts)
    assert found["learnt_from"] == found["unlabelled"] == 60
    evaluated = toy.write_csv(tmp_path / "test.csv", data.unseen_test_rows)
    figures = taxotune.evaluate(tmp_path / "m", evaluated, precision=0.5)
    assert figures[found["metric"]] == pytest.approx(found["student"]["test"])
    assert found["student"]["validation"] > found["teacher"]["validation"] - 0.1


def test_no_held_out_label_reaches_a_student_through_its_pseudo_labels(tmp_path):
    sweep = SweepFolder.open(shutil.copytree(STORED, tmp_path / "sweep"))
    data, teacher = sweep.data, Predictor.load(sweep.shipped_model)
    # Near copies of the labelled texts would show any leak at once.
    copies = [row._replace(text=row.text + " it", labels=()) for row in data.rows]
    deadline = time.monotonic() + 600
    before = pseudo_labels(sweep, teacher, copies, deadline).answers
    held_out, rows = data.split.held_out_rows(0), list(data.rows)
    for row, other in zip(held_out, np.roll(held_out, 1), strict=True):
        rows[row] = rows[row]._replace(labels=data.rows[other].labels)
    sweep.data = replace(data, rows=rows)
    after = pseudo_labels(sweep, teacher, copies, deadline).answers
    assert np.array_equal(before[0], after[0])
    assert not np.array_equal(before[1], after[1])


@pytest.mark.parametrize("multi", [False, True])
def test_pseudo_labels_teach_words_that_the_labelled_rows_lack(multi):
    data = toy.dataset(toy.rows(24, multi=multi), folds=2)
    taught = toy.rows(90, multi=multi, seed=3)
    foreign = [row._replace(text=row.text[::-1]) for row in taught]
    answers = dict.fromkeys([None, 0, 1], data.task.targets(taught[:70]))
    experiment = toy.experiment(data, ensemble=False, max_predict_time=1)
    experiment = experiment.changed(pseudo_labels=PseudoLabels(foreign[:70], answers))
    student = distill._search(experiment, WarmStart(), seconds=600, limit=1)[0].predictor
    chosen = student.decode(student.probabilities(foreign[70:]))
    assert (chosen == data.task.targets(taught[70:])).all(axis=1).mean() > 0.6


def test_with_no_time_the_sweeps_own_quick_model_is_kept(tmp_path):
    texts = [row.text for row in unlabelled(20)]
    found = taxotune.distill(
        STORED, tmp_path / "m", max_predict_time="1s", unlabelled=texts, budget="1ms"
    )
    assert (found["labelled_by_teacher"], found["students_scored"]) == (0, 0)
    assert taxotune.predict(tmp_path / "m", texts) == taxotune.predict(STORED / "model", texts)


def test_a_limit_that_nothing_meets_is_refused(tmp_path):
    with pytest.raises(taxotune.InputError, match="quickest took"):
        taxotune.distill(STORED, tmp_path / "m", max_predict_time="0.00001ms")
    assert not (tmp_path / "m").exists()
