"""Whole sweeps on the in-process executor, which saves starting Ray."""

import time
from contextlib import nullcontext

import numpy as np
import pytest

from taxotune.classifiers.texts import Cache
from taxotune.experiment.experiment import Experiment
from taxotune.experiment.settings_files import validated
from taxotune.storage.folder import Folder
from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.tuning import sweep as sweeping
from taxotune.tuning.executors.in_process import InProcessExecutor


def use(monkeypatch, *, report=False, cache=None):
    """From here on `sweep` and `resume` run in this process. Drawing a report takes a second."""

    def executor(*_):
        return nullcontext(InProcessExecutor(cache=cache or Cache()))

    monkeypatch.setattr(sweeping, "executor_for", executor)
    monkeypatch.setattr(sweeping, "machine_time_factor", lambda: 1.0)
    monkeypatch.setattr("taxotune.tuning.preparing.expects_gpu", lambda _: False)
    if not report:
        monkeypatch.setattr(sweeping, "write_report", lambda _: None)


def create(data, out, test=None, **settings):
    sweep = SweepFolder(Folder.at(out))
    sweeping.create_sweep(sweep, validated(SweepSettings, settings), [data, None, test])
    return sweep


def create_for_an_ensemble(home, rows, test_rows, penalties):
    """Half of the labels show only in word pairs and half in parts of words, and neither system
    reads both. So the best model is an ensemble of the two."""
    lines = ["text,label"]
    for index, n in enumerate(np.random.default_rng(0).permutation(rows + test_rows) + 1000):
        cues = [f"a b {n}x", f"b a {n}x", f"{n}qqqq{n} a", f"{n}zzzz{n} a"]
        lines.append(f"{cues[index % 4]},{'pqrs'[index % 4]}")
    (home / "d.csv").write_text("\n".join(lines[: 1 + rows]))
    (home / "t.csv").write_text("\n".join(lines[:1] + lines[1 + rows :]))
    fixed = {"balance": 0, "word_ngrams": 2, "char_ngrams": 4, "C": penalties}
    systems = {
        name: {"family": "svm", "space": fixed | {"char_weight": weight}}
        for name, weight in {"words": 0, "parts": 1}.items()
    }
    settings = {"systems": systems, "trials": 2 * len(penalties), "folds": 2}
    return create(home / "d.csv", home / "run", home / "t.csv", **settings)


def run(sweep, **keywords):
    """Start it, or take it up. Without a lease, so that a kill need not be waited out."""
    progress = sweep.progress()
    with pytest.MonkeyPatch.context() as monkeypatch:
        use(monkeypatch, **keywords)
        started = time.monotonic() - progress.elapsed
        return sweeping._run(sweep, Experiment.open(sweep), progress, sweeping.Hooks(), started)
