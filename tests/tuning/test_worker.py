import math
from unittest.mock import Mock

import pytest
import toy

from taxotune.classifiers.baselines.linear import Svm
from taxotune.classifiers.texts import Cache
from taxotune.inference.predictor import Predictor
from taxotune.storage.folder import Folder
from taxotune.storage.records import Progress, Trial
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.trainables.jobs import FinalizeJob, TrialJob, Workload
from taxotune.trainables.worker import Worker

DATA = toy.dataset(toy.rows(90, multi=True, noise=0.2), folds=2)


def results(folder, family, encoder, deadline=math.inf, kind=TrialJob, **details):
    experiment = toy.experiment(DATA, encoder)
    job = kind(trial=1, family=family, params=experiment.space(family).starts[0], **details)
    return list(Worker(Workload(folder, experiment, deadline), Cache()).results(job))


@pytest.fixture
def sweep(tmp_path):
    sweep = SweepFolder(Folder.at(tmp_path))
    sweep.create(SweepSettings(), [], DATA, Progress())
    return sweep


@pytest.mark.parametrize("family", ["svm", "bert-attention"])
def test_the_saved_model_gives_the_scores_that_ranked_it(sweep, family, encoder):
    last = results(sweep.folder, family, encoder)[-1]
    model, saved = sweep.family_model(family), sweep.family_model(family) / f"{family}-1"
    model.write("model.json", saved.read("model.json"))
    scores, labels = sweep.validation(1)
    held_out = [DATA.rows[row] for row in DATA.split.held_out_rows(1)]
    assert Predictor.load(model).raw_scores(held_out) == pytest.approx(
        scores[-len(held_out) :], abs=1e-3
    )
    gold = DATA.task.targets(DATA.rows)[DATA.split.validation_rows()]
    assert last.curve[-1] == pytest.approx(2 * (gold & labels).sum() / (gold.sum() + labels.sum()))


def test_a_trial_that_is_no_better_saves_no_model(sweep, encoder):
    perfect = Trial(trial=2, family="svm", params={}, curve=[1.0])
    assert results(sweep.folder, "svm", encoder, to_beat=perfect)[-1].status == "complete"
    assert sweep.family_model("svm").is_vacant()


@pytest.mark.parametrize("step", ["fit", "save"])
def test_a_refit_that_fails_leaves_the_trials_model_measured(sweep, encoder, monkeypatch, step):
    results(sweep.folder, "svm", encoder)
    model = sweep.family_model("svm")
    model.write("model.json", (model / "svm-1").read("model.json"))
    monkeypatch.setattr(Svm, step, Mock(side_effect=MemoryError("all rows")))
    found = results(sweep.folder, "svm", encoder, kind=FinalizeJob, steps={"refit": 1, "speed": 1})
    final = found[-1].record
    assert [report.member for report in found] == ["", ""]
    assert final.skipped == {"refit": "it was not refitted on all rows (MemoryError: all rows)"}
    assert (final.refitted, final.texts_per_second > 0) == (False, True)


def test_a_trial_past_the_deadline_gives_up(sweep, encoder):
    (report,) = results(sweep.folder, "bert", encoder, deadline=0)
    assert (report.status, report.seconds_short > 0) == ("interrupted", True)


def test_storage_that_a_worker_cannot_see_is_reported_before_any_training(tmp_path, encoder):
    (report,) = results(Folder.at(tmp_path / "on-the-head-only"), "svm", encoder)
    assert report.storage_failed
    assert "every node mounts" in report.error
