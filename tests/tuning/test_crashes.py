"""A sweep that is killed between any two changes of its folder, or loses a record, goes on."""

import math
import os
import shutil
import warnings
from pathlib import Path

import in_process
import numpy as np
import pytest

from taxotune.analysis.results import Results
from taxotune.classifiers.texts import Cache
from taxotune.errors import Note
from taxotune.inference.predictor import Predictor
from taxotune.storage.disk import Disk
from taxotune.storage.sweep_folder import SweepFolder

TRIALS = 4
KILLS = 100
CACHE = Cache()


class Killed(BaseException):
    pass


class Power:
    """It fails after `left` changes, and in the middle of the removal of a folder."""

    def __init__(self, monkeypatch):
        self.left, write, remove = math.inf, Disk.write, Disk.remove

        def write_or_die(*given):
            self._spend()
            write(*given)

        def remove_or_die(disk, path, check):
            for file in sorted(Path(path).glob("*.*")):
                self._spend()
                remove(disk, str(file), check)
            self._spend()
            remove(disk, path, check)

        monkeypatch.setattr(Disk, "write", write_or_die)
        monkeypatch.setattr(Disk, "remove", remove_or_die)
        monkeypatch.setattr(os, "fsync", lambda _: None)

    def _spend(self):
        self.left -= 1
        if self.left < 0:
            raise Killed


@pytest.fixture(scope="module")
def created(tmp_path_factory):
    home = tmp_path_factory.mktemp("crashes")
    in_process.create_for_an_ensemble(home, 120, 20, penalties=[1, 2])
    return home / "run"


def finished(results):
    return {trial.trial: trial for trial in results.trials if trial.status == "complete"}


def opened_and_true(path):
    """All that the folder says of `model/` is true of the model that is there."""
    results = Results(sweep := SweepFolder.open(path))
    for name in results.leaderboard.by_name.keys() - {"ensemble"}:
        Predictor.load(sweep.family_model(name))
    if shipped := results.shipped:
        model, test_rows = Predictor.load(sweep.shipped_model), sweep.data.test_rows
        members = model.manifest.members
        assert [(m.trial, m.params) for m in members] == [
            (t.trial, t.params) for t in shipped.trials
        ]
        assert sweep.shipment().families == [trial.family for trial in shipped.trials]
        for member, final in zip(members, shipped.finalize_records, strict=False):
            assert final.refitted == (member.held_out_fold is None)
        if shipped.test:
            assert (model.decode(model.probabilities(test_rows)) == shipped.test.predicted).all()
    return results


def assert_whole(path):
    results = opened_and_true(path)
    searched = [trial for trial in results.trials if not trial.is_baseline]
    assert len({str(trial.params) for trial in searched if trial.counts}) == len(searched) == TRIALS
    assert len(results.shipped.trials) > 1 and results.shipped.test_score.value > 0.9
    assert results.progress.state == "finished"


@pytest.mark.slow
def test_killed_at_100_points_it_loses_and_repeats_no_finished_trial(
    created, tmp_path, monkeypatch
):
    power, chance, kills = Power(monkeypatch), np.random.default_rng(0), 0
    while kills < KILLS:
        path, kept = shutil.copytree(created, tmp_path / str(kills)), {}
        while True:
            # Most kills hit a run that is itself taking up after one.
            power.left = chance.integers(1, 25)
            try:
                in_process.run(SweepFolder.open(path), cache=CACHE)
                break
            except Killed:
                kills += 1
            results = opened_and_true(path)
            assert kept.items() <= finished(results).items()
            assert results.shipped or not (path / "model/model.json").exists()
            kept = finished(results)
        assert kept.items() <= finished(Results(SweepFolder.open(path))).items()
        assert_whole(path)


@pytest.mark.slow
def test_with_any_one_record_empty_it_opens_with_a_warning_and_resumes(created, tmp_path):
    whole = shutil.copytree(created, tmp_path / "whole")
    before = in_process.run(SweepFolder.open(whole), cache=CACHE)
    patterns = ["trials/*", "finals/*", "scores/*", "progress.json"]
    patterns += ["model/model.json", "models/*/model.json", "baseline/model.json"]
    names = [file.relative_to(whole) for pattern in patterns for file in whole.glob(pattern)]
    assert len(names) > 15
    for index, name in enumerate(names):
        path = shutil.copytree(whole, tmp_path / str(index))
        (path / name).write_bytes(b"")
        with pytest.warns(Note, match=f"{name.name} in .* is damaged"):
            results = opened_and_true(path)
            assert results.progress.state == "interrupted"
            assert len(finished(results)) >= len(finished(before)) - 1
            in_process.run(SweepFolder.open(path), cache=CACHE)
        with warnings.catch_warnings(action="error", category=Note):
            assert_whole(path)


def test_a_damaged_trial_is_taken_from_the_table(tmp_path, pytestconfig):
    path = shutil.copytree(pytestconfig.rootpath / "tests/store/format-1/sweep", tmp_path / "run")
    before = Results(SweepFolder.open(path))
    (path / "trials/2.json").write_text("{")
    with pytest.warns(Note, match="trials/2.json"):
        after = Results(SweepFolder.open(path))
    assert after.tables["trials"].equals(before.tables["trials"])
    assert after.verdict() == before.verdict()


def test_an_empty_checkpoint_starts_its_trial_afresh(created, tmp_path):
    sweep = SweepFolder.open(path := shutil.copytree(created, tmp_path / "run"))
    sweep.folder.write("checkpoints/1.zip", b"")
    assert any("1.zip" in note for note in in_process.run(sweep, cache=CACHE).progress.notes)
    assert_whole(path)
