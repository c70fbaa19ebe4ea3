"""What an earlier release stored must open. Never regenerate these folders."""

import json
import shutil
from pathlib import Path

import pytest
import toy

import taxotune
from taxotune.store.folder import FORMAT

RELEASED = sorted(Path(__file__).parent.glob("format-*"))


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


def test_a_sweep_reports_and_resumes(stored):
    before = taxotune.report(stored / "sweep").trials
    toy.run("resume", stored / "sweep", "--trials", 1)
    after = taxotune.report(stored / "sweep").trials
    assert len(after) == len(before) + 1
    assert json.loads((stored / "sweep/sweep.json").read_text())["format"] == FORMAT
    assert after["score"][:-1].tolist() == before["score"].tolist()
