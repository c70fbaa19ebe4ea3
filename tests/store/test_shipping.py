"""`model/` and its description change in one write."""

import itertools
import shutil
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from taxotune.analysis.results import Results
from taxotune.inference.predictor import Predictor
from taxotune.storage.files import checksum
from taxotune.storage.folder import Folder
from taxotune.storage.records import Shipment
from taxotune.storage.sweep_folder import SweepFolder

RELEASED = Path(__file__).parent / "format-1/sweep"


class Killed(BaseException):
    pass


def killed_after(changes, path):
    count = itertools.count()

    def check():
        if next(count) >= changes:
            raise Killed

    return SweepFolder(replace(Folder.at(path), check=check))


def ship(sweep, families, labels=None):
    manifests = [sweep.family_manifest(family) for family in families]
    members = [manifest.members[0] for manifest in manifests]
    reason = " and ".join(families)
    shipment = Shipment(families=families, reason=reason)
    answers = SimpleNamespace(predicted=labels, top=labels.argsort(axis=1), probabilities=None)
    sweep.ship(replace(manifests[0], members=members), shipment, answers)


def test_a_kill_at_any_point_leaves_a_model_with_its_own_description(tmp_path):
    first = SweepFolder.open(shutil.copytree(RELEASED, tmp_path / "first"))
    labels = {"knn and ridge": first.validation(1)[1], "forest and knn": ~first.validation(1)[1]}
    ship(first, ["knn", "ridge"], labels["knn and ridge"])
    seen = []
    for changes in range(10):
        path = shutil.copytree(tmp_path / "first", tmp_path / str(changes))
        try:
            ship(killed_after(changes, path), ["forest", "knn"], labels["forest and knn"])
            seen.append("done")
        except Killed:
            seen.append(SweepFolder.open(path).shipment().reason)
        sweep = SweepFolder.open(path)
        members = Predictor.load(sweep.shipped_model).manifest.members
        assert " and ".join(member.family for member in members) == sweep.shipment().reason
        assert (sweep.ensemble_answers()[0] == labels[sweep.shipment().reason]).all()
    assert list(dict.fromkeys(seen)) == ["knn and ridge", "forest and knn", "done"]
    assert sweep.shipped_model.names() == [
        "README.md",
        "forest-3-refit",
        "knn-1-refit",
        "model.json",
    ]
    assert sum(name.startswith("ensemble") for name in (sweep.folder / "scores").names()) == 1


def test_a_member_that_was_trained_again_is_not_written_over_the_shipped_one(tmp_path):
    sweep = SweepFolder.open(shutil.copytree(RELEASED, tmp_path / "run"))
    manifest = sweep.family_manifest("ridge")
    (member,) = manifest.members
    files = sweep.family_model("ridge") / member.folder
    files.write("features.json", again := files.read("features.json") + b" ")
    member = replace(member, checksums=member.checksums | {"features.json": checksum(again)})
    retrained = (replace(manifest, members=[member]), Shipment(families=["ridge"], reason=""))
    with pytest.raises(Killed):
        killed_after(len(member.checksums), tmp_path / "run").ship(*retrained)
    Predictor.load(sweep.shipped_model)
    sweep.ship(*retrained)
    assert Predictor.load(sweep.shipped_model).manifest.members[0].checksums == member.checksums


@pytest.mark.parametrize("description", ['{"families": ["knn"], "reason": "Old."}', ""])
@pytest.mark.filterwarnings("ignore:shipped.json")
def test_a_format_1_sweep_is_described_by_what_its_model_holds(tmp_path, description):
    path = shutil.copytree(RELEASED, tmp_path / "run")
    (path / "shipped.json").write_text(description)
    assert Results(SweepFolder.open(path)).winner == "ridge"
