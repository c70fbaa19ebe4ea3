"""What an earlier release stored must open. Never regenerate these folders."""

import json
import shutil
from pathlib import Path

import in_process
import pandas as pd
import pytest
import toy

import taxotune
from taxotune.storage.folder import FORMAT
from taxotune.storage.sweep_folder import SweepFolder

RELEASED = sorted(Path(__file__).parent.glob("format-*"))
FORMAT_2 = Path(__file__).parent / "format-2"


@pytest.fixture(params=RELEASED, ids=lambda path: path.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "stored")


def assert_as_then(records, then):
    assert [record["labels"] for record in records] == [record["labels"] for record in then]
    for now, before in zip(records, then, strict=True):
        assert now["scores"] == pytest.approx(before["scores"], abs=2e-3)


def test_models_predict_as_they_did(stored):
    recorded = list(stored.rglob("predictions.json"))
    assert recorded
    for file in recorded:
        for model, then in json.loads(file.read_text()).items():
            assert_as_then(taxotune.predict(file.parent / model, file.parent / "texts.csv"), then)


def test_a_config_trains_the_model_that_it_did(stored, tmp_path):
    expected = json.loads((stored / "predictions.json").read_text())
    again = taxotune.train(stored / "sweep/best/ridge.yaml", tmp_path / "again")
    assert_as_then(again.predict(stored / "texts.csv"), expected["sweep/models/ridge"])


@pytest.mark.parametrize(
    ("written", "start"), [({"validation_score": 0.9}, "zero"), ({}, "centres")]
)
def test_a_fine_tuned_config_of_a_released_sweep_keeps_its_head(written, start, encoder, tmp_path):
    members = json.loads((FORMAT_2.with_name("format-1") / "ensemble/model.json").read_text())[
        "members"
    ]
    params = next(member["params"] for member in members if member["family"] == "bert-attention")
    params |= {"encoder": encoder, "epochs": 1}
    config = {"format": 1, "family": "bert-attention", "params": params, "folds": 2} | written
    model = taxotune.train(
        config, tmp_path / "m", data=toy.write_csv(tmp_path / "d.csv", toy.rows(30))
    )
    assert model.predictor.manifest.members[0].params["head_start"] == start


def test_a_sweep_reports_and_resumes(stored, monkeypatch):
    in_process.use(monkeypatch)
    before = taxotune.report(stored / "sweep").trials
    toy.call("resume", stored / "sweep", "--trials", 1)
    after = taxotune.report(stored / "sweep").trials
    assert len(after) == len(before) + 1
    assert json.loads((stored / "sweep/sweep.json").read_text())["format"] == FORMAT
    assert after["score"][:-1].tolist() == before["score"].tolist()


@pytest.mark.parametrize("name", ["ensemble", "batches", "audited", "cut-short"])
def test_every_kind_of_record_is_read_and_outlasts_a_resume(name, tmp_path, mlflow):
    folder = shutil.copytree(FORMAT_2 / "sweeps" / name, tmp_path / name)
    sweep = SweepFolder.open(folder)
    folds, before = sweep.data.split.fold_of_row.tolist(), taxotune.report(folder).trials
    assert before["trial"].tolist() == [
        int(row["trial"]) for row in toy.read_csv(FORMAT_2 / "sweeps" / name / "trials.csv")
    ]
    with sweep.leased():
        after = in_process.run(sweep).tables["trials"]
    assert after[: len(before)].values.tolist() == before.values.tolist()
    assert any(trial.resumed for trial in sweep.trials()) == (name == "cut-short")
    assert SweepFolder.open(folder).data.split.fold_of_row.tolist() == folds
    assert taxotune.predict(folder / "model", ["refund my money"])[0]["labels"]


def test_a_model_in_mlflow_opens(mlflow):
    home = FORMAT_2 / "sweeps"
    texts = [row["text"] for row in toy.read_csv(home / "texts.csv")]
    then = json.loads((home / "predictions.json").read_text())["mlflow/data/data"]
    assert_as_then(mlflow.pyfunc.load_model(str(home / "mlflow")).predict(texts), then)


def test_a_damaged_record_of_several_trials_is_taken_from_the_table(tmp_path):
    sweep = SweepFolder.open(shutil.copytree(FORMAT_2 / "sweeps/batches", tmp_path / "run"))
    before = [(trial.trial, trial.score) for trial in sweep.trials()]
    batch = next(name for name in (sweep.folder / "trials").names() if "-" in name)
    sweep.folder.write(f"trials/{batch}", b"")
    with pytest.warns(taxotune.Note, match="damaged"):
        assert [(trial.trial, trial.score) for trial in sweep.trials()] == before
    assert sweep.next_trial_number() == before[-1][0] + 1


def test_a_lone_surrogate_in_a_frame_reaches_no_encoder():
    frame = pd.DataFrame({"text": ["refund my money \ud83d"]}, dtype=object)
    model = Path(__file__).parent / "format-1/ensemble"
    assert taxotune.predict(model, frame) == taxotune.predict(model, ["refund my money ?"])
