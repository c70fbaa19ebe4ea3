"""Whole sweeps in this process: what ships, what is said of it, and what is made from it."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import in_process
import numpy as np
import pytest
import toy
import yaml

import taxotune
from taxotune.classifiers.deadline import OutOfTime
from taxotune.experiment import train
from taxotune.experiment.experiment import Experiment
from taxotune.experiment.finalize import STEPS
from taxotune.experiment.shipping import ship_best, ship_single
from taxotune.search_spaces.encoders import find_encoder
from taxotune.storage.audit_folder import AuditFolder
from taxotune.storage.records import Progress, Trial
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.tuning.budget.costs import FamilyCosts
from taxotune.tuning.mlflow_log import MlflowLog
from taxotune.tuning.sweep import families_of
from taxotune.tuning.warm_start import inherited_settings

FORMAT_1 = Path(__file__).parents[1] / "store/format-1/sweep"


@pytest.fixture
def files(tmp_path):
    train = toy.write_csv(tmp_path / "d.csv", toy.rows(120, noise=0.2))
    return train, toy.write_csv(tmp_path / "t.csv", toy.rows(40, seed=1))


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    home = tmp_path_factory.mktemp("mixed")
    sweep = in_process.create_for_an_ensemble(home, 200, 40, penalties=[1])
    return home, in_process.run(sweep, report=True)


def test_an_ensemble_beats_its_members_and_each_is_refitted(mixed):
    home, results = mixed
    shipped = results.shipped
    assert sorted(trial.trial for trial in shipped.trials) == [1, 2]
    assert shipped.score.value > 0.95 > 0.85 > max(trial.score for trial in shipped.trials)
    assert all(member.held_out_fold is None for member in shipped.manifest.members)
    assert (
        shipped.test_score.value
        == taxotune.evaluate(home / "run/model", home / "t.csv")["micro_f1"]
    )
    assert results.shortfalls() == []
    assert len(list(home.glob("run/models/*/*-*"))) == 2


def test_an_ensemble_does_without_a_member_that_was_not_refitted(tmp_path, monkeypatch):
    def refit(finalizer, seconds):
        if finalizer.family == "parts":
            raise OutOfTime(30)
        finalizer.refit(seconds)

    monkeypatch.setitem(STEPS, "refit", STEPS["refit"]._replace(run=refit))
    results = in_process.run(in_process.create_for_an_ensemble(tmp_path, 200, 40, penalties=[1]))
    assert results.shipped.score.value < 0.85
    assert "so in no ensemble: parts." in results.leaderboard.shipment.reason


def test_best_and_train_make_the_shipped_ensemble_again(mixed, tmp_path):
    home, _ = mixed
    config = taxotune.best(home / "run")
    assert config.startswith("# An ensemble of svm, svm")
    again = taxotune.train(yaml.safe_load(config), tmp_path / "again")
    assert again.predict(home / "t.csv") == taxotune.predict(home / "run/model", home / "t.csv")
    printed = toy.run(
        "train",
        home / "run/best/ensemble.yaml",
        "--out",
        tmp_path / "new",
        "--data",
        home / "d.csv",
    )
    assert float(printed.stdout.split()[2]) > 0.95
    assert len(json.loads((tmp_path / "new/model.json").read_text())["members"]) == 2


def test_a_sweep_from_an_earlier_one_starts_with_what_shipped_and_takes_new_labels(mixed, tmp_path):
    home, before = mixed
    more = "".join(f"\nnovel thing {n},t" for n in range(20))
    (tmp_path / "d.csv").write_text((home / "d.csv").read_text() + more)
    settings = inherited_settings(home / "run") | {"families": "ridge,words,parts"}
    sweep = in_process.create(
        tmp_path / "d.csv", tmp_path / "run", **settings, from_=str(home / "run"), trials=3
    )
    first = in_process.run(sweep).trials[1:3]
    assert sorted(trial.params["char_weight"] for trial in first) == [0, 1]
    assert all(trial.params in [old.params for old in before.shipped.trials] for trial in first)
    assert taxotune.predict(tmp_path / "run/model", ["novel thing"])[0]["labels"] == [["t"]]


def test_mlflow_gets_plain_parameters_the_report_and_a_model_that_loads(mixed, mlflow):
    home, results = mixed
    log = MlflowLog(SweepSettings(trials=2), "run")
    log.trial_reported(results.trials[1])
    log.sweep_ended(results)
    client = mlflow.MlflowClient()
    experiment = client.get_experiment_by_name("taxotune").experiment_id
    runs = {run.info.run_name: run for run in client.search_runs([experiment])}
    assert runs["run"].data.params == {"trials": "2", "metric": "micro_f1"}
    assert runs["run"].data.metrics["test_micro_f1"] == results.shipped.test_score.value
    assert runs[f"{results.trials[1].family}-1"].data.params["C"] == "1.0"
    assert runs[f"{results.trials[1].family}-1"].data.metrics["micro_f1"] == results.trials[1].score
    parent = runs["run"].info.run_id
    assert [file.path for file in client.list_artifacts(parent)] == ["model", "report.html"]
    loaded, texts = mlflow.pyfunc.load_model(f"runs:/{parent}/model"), ["a b 7x", "1qqqq2 a"]
    assert loaded.predict(texts) == taxotune.predict(home / "run/model", texts)
    # Its server makes an array with no axis of {"inputs": "one text"}.
    asked = loaded.predict(np.array(texts[0]), params={"top_k": 2, "precision": 0.8})
    assert asked == taxotune.load(home / "run/model").predict(texts[:1], top_k=2, precision=0.8)


def test_mlflow_takes_the_experiment_from_the_environment(mlflow, monkeypatch):
    monkeypatch.setenv("MLFLOW_EXPERIMENT_NAME", "/Shared/tickets")
    MlflowLog(SweepSettings(), "run").trial_reported(Trial(trial=1, family="svm", params={}))
    client = mlflow.MlflowClient()
    assert client.search_runs([client.get_experiment_by_name("/Shared/tickets").experiment_id])


def test_the_lighter_of_a_tie_ships_and_every_command_follows(tmp_path, monkeypatch):
    monkeypatch.setattr("taxotune.experiment.lightest._SLIGHT_BYTES", 0)
    monkeypatch.setattr("taxotune.experiment.lightest._SLIGHT_SECONDS", 1)
    data = toy.write_csv(tmp_path / "d.csv", toy.rows(120, length=1))
    results = in_process.run(
        in_process.create(data, tmp_path / "run", families="ridge", trials=1), report=True
    )
    board = results.leaderboard.by_name
    assert board["ridge"].score.value == board["baseline"].score.value
    assert results.winner == "baseline" and board["ridge"].size > 2 * results.shipped.size
    assert "ridge scores +0.0 points" in " ".join(results.verdict())
    assert yaml.safe_load(taxotune.best(tmp_path / "run"))["family"] == "svm"


def test_the_baseline_ships_when_no_trial_beats_it(files, tmp_path):
    space = {"knn": {"neighbours": 100, "sharpness": 0}}
    sweep = in_process.create(files[0], tmp_path / "run", families="knn", space=space, trials=1)
    results = in_process.run(sweep)
    assert results.winner == "baseline"
    assert yaml.safe_load(taxotune.best(tmp_path / "run"))["family"] == "svm"
    assert results.progress.notes == ["The search ended at its limit of trials, 1."]


def test_a_shipped_model_without_a_refit_or_a_test_score_says_so(files, tmp_path, monkeypatch):
    monkeypatch.setattr(FamilyCosts, "test_seconds", lambda *_: 500)
    monkeypatch.setattr(FamilyCosts, "refit_seconds", lambda *_: 500)
    monkeypatch.setattr(SweepFolder, "put_test_scores", Mock(side_effect=OutOfTime(77)))
    sweep = in_process.create(
        *files[:1], tmp_path / "run", files[1], families="ridge", trials=1, budget=60
    )
    results = in_process.run(sweep, report=True)
    assert results.shipped.test_score is None
    assert "not refitted on all rows (the budget lacked the 500 s" in results.verdict()[-1]
    # The leader tries for its test score, whatever the estimate.
    assert "no test score; `taxotune evaluate` gives one (needs about 77 s" in results.verdict()[-1]
    assert "the budget lacked" in (tmp_path / "run/report.html").read_text()


def test_a_released_sweep_resumes_with_the_families_that_it_began_with(tmp_path):
    sweep = SweepFolder.open(shutil.copytree(FORMAT_1, tmp_path / "run"))
    sweep.settings = replace(sweep.settings, families=())
    names = [family.name for family in families_of(sweep, Experiment.open(sweep))]
    assert sorted(names) == ["baseline", "forest", "knn", "ridge"]


@pytest.mark.parametrize(
    ("state", "more", "limits"),
    [
        ("interrupted", (None, None), (100, 9)),
        ("interrupted", (50, None), (150, 9)),
        ("finished", (50, None), (90, None)),
        ("finished", (None, 2), (None, 7)),
    ],
)
def test_a_resumed_sweep_has_the_budget_that_was_left_and_what_is_added(state, more, limits):
    after = Progress(state=state, elapsed=40, budget=100, trials=9).extended(*more, done=5)
    assert (after.elapsed, after.budget, after.trials) == (40, *limits)


@pytest.mark.parametrize(
    ("edited", "pinned"), [({"epochs": 2}, "abc"), ({"encoder": "other"}, None)]
)
def test_the_revision_stays_while_the_encoder_does(
    files, tmp_path, encoder, monkeypatch, edited, pinned
):
    asked = []

    def find(name, revision):
        asked.append(revision)
        raise taxotune.InputError(find_encoder(encoder).name)

    monkeypatch.setattr(train, "find_encoder", find)
    config = {"family": "embedding", "params": {"encoder": "first"} | edited}
    config |= {"revision": "abc", "revision_of": "first", "decoder_fitted_for": 1}
    with pytest.raises(taxotune.InputError):
        taxotune.train(config, tmp_path / "model", data=files[0])
    assert asked == [pinned]


def test_systems_are_compared_also_where_the_baseline_wins(files, tmp_path):
    systems = {"poor": {"family": "knn", "space": {"neighbours": 100, "sharpness": 0}}}
    results = in_process.run(
        in_process.create(files[0], tmp_path / "run", files[1], systems=systems)
    )
    assert results.winner == "baseline"
    assert results.tables["systems"]["system"].tolist() == ["poor"]
    names = ("systems_by_category", "categories", "branches")
    assert [set(results.tables[name]["rows"]) for name in names] == [
        {"test"},
        {"validation"},
        {"validation"},
    ]


def test_an_audits_confusions_last_as_long_as_the_model_that_they_are_of(mixed, tmp_path):
    sweep = SweepFolder.open(shutil.copytree(mixed[0] / "run", tmp_path / "run"))
    labels = sweep.data.task.targets(sweep.data.rows)
    AuditFolder(sweep).put_labels(labels, labels.astype("float32"))
    ship_best(sweep, Experiment.open(sweep))
    assert AuditFolder(sweep).labels() is not None
    ship_single(sweep, "words")
    assert AuditFolder(sweep).labels() is None


def test_train_starts_where_a_sweep_would_and_its_model_is_no_sweep(files, tmp_path):
    sweep = in_process.create(files[0], tmp_path / "run", families="logistic", trials=1)
    model = taxotune.train({"family": "logistic"}, tmp_path / "model", data=files[0])
    assert model.predictor.manifest.members[0].params == in_process.run(sweep).trials[1].params
    for command in (taxotune.audit, taxotune.status):
        with pytest.raises(taxotune.InputError, match=r"is a model.*taxotune evaluate"):
            command(tmp_path / "model")


def test_under_a_speed_limit_a_family_keeps_its_best_quick_model(files, tmp_path, monkeypatch):
    def seconds_a_text(model, *_, **__):
        return 1 if model.learners[0].params["char_weight"] else 1e-6

    for module in ("trainables.trial_run", "experiment.finalize"):
        monkeypatch.setattr(f"taxotune.{module}.seconds_a_text", seconds_a_text)
    settings = {"families": "ridge", "trials": 4, "max_predict_time": "100ms", "ensemble": False}
    results = in_process.run(in_process.create(files[0], tmp_path / "run", **settings))
    first, *later = results.trials[1:]
    assert first.seconds_per_text == 1
    assert [trial.params["char_weight"] for trial in later] == [0, 0, 0]
    (member,) = results.leaderboard.by_name["ridge"].manifest.members
    assert member.params["char_weight"] == 0 and member.is_refitted
