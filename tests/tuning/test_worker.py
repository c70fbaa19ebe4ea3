import math
from unittest.mock import Mock

import pytest
import toy

from taxotune.classifiers.baselines.linear import Svm
from taxotune.classifiers.families import BUILT_IN
from taxotune.classifiers.learner import Context
from taxotune.classifiers.texts import Cache
from taxotune.experiment.dataset import profile_of
from taxotune.inference.predictor import Predictor
from taxotune.search_spaces.encoders import find_encoder
from taxotune.storage.folder import Folder
from taxotune.storage.records import Progress
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.trainables.jobs import Job, Workload
from taxotune.trainables.worker import Worker

DATA = toy.dataset(toy.rows(90, multi=True, noise=0.2), folds=2)


def reports(folder, family, encoder, deadline=math.inf, **details):
    params = (
        BUILT_IN[family]
        .space(profile_of(DATA, [find_encoder(encoder)], gpu=False, threads=1))
        .starts[0]
    )
    details = {"kind": "trial", "to_beat": -1} | details
    job = Job(trial=1, family=family, learner=family, params=params, **details)
    workload = Workload(
        folder=folder,
        data=DATA,
        metric="micro_f1",
        context=Context(DATA.task),
        threads=1,
        checkpoint_every=60,
        trial_timeout=None,
        deadline=deadline,
    )
    return list(Worker(workload, Cache()).reports(job))


@pytest.fixture
def sweep(tmp_path):
    sweep = SweepFolder(Folder.at(tmp_path))
    sweep.create({}, [], DATA, Progress())
    return sweep


@pytest.mark.parametrize("family", ["svm", "bert-attention"])
def test_the_saved_model_gives_the_scores_that_ranked_it(sweep, family, encoder):
    last = reports(sweep.folder, family, encoder)[-1]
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
    assert reports(sweep.folder, "svm", encoder, to_beat=1)[-1].status == "complete"
    assert sweep.family_model("svm").is_vacant()


@pytest.mark.parametrize("step", ["fit", "save"])
def test_a_refit_that_fails_leaves_the_trials_model_measured(sweep, encoder, monkeypatch, step):
    reports(sweep.folder, "svm", encoder)
    model = sweep.family_model("svm")
    model.write("model.json", (model / "svm-1").read("model.json"))
    monkeypatch.setattr(Svm, step, Mock(side_effect=MemoryError("all rows")))
    found = reports(sweep.folder, "svm", encoder, kind="final", steps={"refit": 1, "speed": 1})
    final = found[-1].final
    assert [report.member for report in found] == ["", ""]
    assert final.skipped == {"refit": "it was not refitted on all rows (MemoryError: all rows)"}
    assert (final.refitted, final.texts_per_second > 0) == (False, True)


def test_a_trial_past_the_deadline_gives_up(sweep, encoder):
    (report,) = reports(sweep.folder, "bert", encoder, deadline=0)
    assert (report.status, report.seconds_short > 0) == ("interrupted", True)


def test_storage_that_a_worker_cannot_see_is_reported_before_any_training(tmp_path, encoder):
    (report,) = reports(Folder.at(tmp_path / "on-the-head-only"), "svm", encoder)
    assert report.storage_failed
    assert "every node mounts" in report.error
