"""An encoder that several members have is stored once, and run once."""

from dataclasses import replace

import pytest
import toy

import taxotune
from taxotune.classifiers.encoders.torch_backend import TorchBackend
from taxotune.inference.predictor import Predictor
from taxotune.inference.timing import seconds_together
from taxotune.metrics.calibration import fit_calibration
from taxotune.storage.folder import Folder
from taxotune.storage.model_folder import read_manifest, replace_model

TEXTS = ["refund my money", "hello"]


@pytest.fixture(scope="module")
def ensemble(encoder, tmp_path_factory):
    """Its folder, and those of its members on their own."""
    home = tmp_path_factory.mktemp("shared")
    experiment = toy.experiment(toy.dataset(toy.rows(60)), encoder)
    data, members, learners = experiment.data, [], []
    for family in ("kernel", "embedding"):
        one = experiment.train(family, experiment.completed(family, {}))
        taxotune.Model(one).save(home / family)
        calibration = fit_calibration(
            one.raw_scores(data.rows), data.task.targets(data.rows), data.task
        )
        (member,) = read_manifest(Folder.at(home / family)).members
        members.append(replace(member, weight=0.5, calibration=calibration))
        learners += one.learners
    model = taxotune.Model(Predictor(replace(one.manifest, members=members), learners))
    model.save(home / "both")
    return home, model.predict(TEXTS)


def test_it_is_stored_once_and_run_once(ensemble, monkeypatch):
    (home, expected), passes = ensemble, []

    def counted(*arguments, states=TorchBackend.states):
        passes.append(1)
        return states(*arguments)

    monkeypatch.setattr(TorchBackend, "states", counted)
    model = taxotune.load(home / "both")
    assert model.predict(TEXTS) == expected
    assert (len(list(home.glob("both/*/encoder.safetensors"))), len(passes)) == (1, 1)
    first, second = model.predictor.learners
    assert first.encoder is second.encoder
    assert seconds_together(model.predictor.manifest.members, [3, 2]) == 3


def test_a_member_that_borrowed_it_gets_its_own_when_it_ships_alone(ensemble, tmp_path):
    home, shipped = ensemble[0], Folder.at(tmp_path / "model")
    sources = [Folder.at(home / family) for family in ("kernel", "embedding")]
    replace_model(shipped, read_manifest(Folder.at(home / "both")), sources)
    assert len(list(tmp_path.glob("model/*/encoder.safetensors"))) == 1
    assert taxotune.load(tmp_path / "model").predict(TEXTS) == ensemble[1]
    replace_model(shipped, read_manifest(sources[1]), sources[1:])
    assert taxotune.predict(tmp_path / "model", TEXTS) == taxotune.predict(
        home / "embedding", TEXTS
    )


@pytest.mark.slow
def test_an_export_has_one_graph_of_it(ensemble, tmp_path):
    taxotune.export(ensemble[0] / "both", tmp_path / "out", float32=True)
    assert len(list(tmp_path.glob("out/*/encoder.onnx"))) == 1
    found = taxotune.predict(tmp_path / "out", TEXTS)
    assert [one["labels"] for one in found] == [one["labels"] for one in ensemble[1]]
