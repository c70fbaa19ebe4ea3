"""Every command that writes keeps the one rule of `storage/claims.py`."""

import errno
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import in_process
import pytest
import toy
import typer

import taxotune
from taxotune.cli.main import app
from taxotune.storage import claims
from taxotune.storage.disk import Disk

TO_A_FILE = {
    "predict": ("predict run/model new.csv", "out.csv"),
    "explain": ("explain run/model new.csv", "out.jsonl"),
    "suggest": ("suggest run/model new.csv --count 3", "out.csv"),
    "audit": ("audit run", "out.csv"),
    "label": ("label new.csv --descriptions labels.txt --encoder encoder", "out.csv"),
    "report": ("report run/model", "out.html"),
}
TO_A_FOLDER = {
    "sweep": ("sweep train.csv --families ridge --trials 1 --folds 2", "out"),
    "benchmark": ("benchmark suite.yaml", "out"),
    "train": ("train run/best/ridge.yaml", "out"),
    "export": ("export run/model", "out"),
    "distill": ("distill run --max-predict-time 1s --budget 1ms", "out"),
}
WRITERS = TO_A_FILE | TO_A_FOLDER
LABELLED = b"text,label\nmine,a\nalso mine,\n"

to_a_file = pytest.mark.parametrize("command", TO_A_FILE)
to_a_folder = pytest.mark.parametrize("command", TO_A_FOLDER)


@pytest.fixture(scope="module")
def made(tmp_path_factory, encoder):
    home = tmp_path_factory.mktemp("outputs")
    for name, seed in {"train": 0, "reviews-validation": 1, "test": 2}.items():
        toy.write_csv(home / f"{name}.csv", toy.rows(40, seed=seed))
    (home / "suite.yaml").write_text(
        "{datasets: {a: train.csv}, families: ridge, trials: 1, folds: 2}"
    )
    (home / "new.csv").write_text("\n".join(["text", *(r.text for r in toy.rows(5, seed=3))]))
    (home / "labels.txt").write_text("refund\ncrash")
    shutil.copytree(encoder, home / "encoder")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(home)
        in_process.use(patch)
        files = {"validation": "reviews-validation.csv", "test": "test.csv"}
        taxotune.sweep("train.csv", "run", families="ridge", trials=1, **files)
    (home / "run/report.html").write_text("The report")
    return home


@pytest.fixture(autouse=True)
def home(made, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(made, tmp_path / "home"))
    in_process.use(monkeypatch)
    # Drawing the report again is most of an audit's time, and has tests of its own.
    monkeypatch.setattr("taxotune.analysis.report.writing.write_report", lambda _: None)


def call(command, out=None, *more, expect=0):
    line, usual = WRITERS[command]
    return toy.call(*line.split(), "--out", out or usual, *more, expect=expect)


def contents():
    paths = (path for path in Path().rglob("*") if "audit" not in path.parts)
    return {path: path.is_file() and path.read_bytes() for path in paths}


def refused(command, out=None, *more):
    before, error = contents(), call(command, out, *more, expect=2).stderr
    assert contents() == before
    return error


def test_no_command_with_an_out_is_missing_here():
    commands = typer.main.get_command(app).commands
    writing = {name for name, one in commands.items() if any(p.name == "out" for p in one.params)}
    assert writing == set(WRITERS)


@to_a_file
def test_only_an_empty_file_or_its_own_untouched_output_is_replaced(command):
    out = Path(TO_A_FILE[command][1])
    out.touch()
    call(command)
    call(command)
    own = out.read_bytes()
    corrected = own.replace(b"e", b"a", 1)
    for worked_in in (LABELLED, corrected):
        out.write_bytes(worked_in)
        assert "--force" in refused(command)
    call(command, None, "--force")
    assert out.read_bytes() == own


def test_one_command_does_not_replace_the_output_of_another():
    call("suggest")
    assert "--force" in refused("predict")


@pytest.mark.parametrize("command", ["predict", "suggest", "audit"])
@pytest.mark.parametrize("name", ["train.csv", "test.csv", "link.csv", "hard.csv", "file://"])
def test_no_input_of_the_sweep_is_replaced_even_by_force(command, name):
    os.symlink("train.csv", "link.csv")
    os.link("test.csv", "hard.csv")
    out = Path("train.csv").absolute().as_uri() if name == "file://" else name
    assert "is the input file" in refused(command, out, "--force")


def test_nor_is_an_input_of_the_command_or_a_part_of_the_sweep():
    assert "is the input file" in refused("predict", "./new.csv", "--force")
    assert "part of the input" in refused("explain", "run/report.html", "--force")
    assert "would lie in the model" in refused("suggest", "run/model/next.csv")
    assert "would lie in the model" in refused("predict", "run/model/ridge/mine.csv")
    assert "would lie in the model" in refused("export", "run/model/fast")
    for _ in range(2):
        call("explain", "run/highlights.html")


@pytest.mark.parametrize("line", ["sweep texts", "train run/best/ridge.yaml --data texts"])
def test_an_output_does_not_become_a_label_of_a_folder_of_texts(line):
    os.makedirs("texts/a")
    refusal = toy.call(*line.split(), "--out", "texts/out", expect=2).stderr
    assert "would lie in the input texts" in refusal and os.listdir("texts") == ["a"]


def test_every_name_of_an_audit_is_checked_before_any_is_written():
    assert "reviews-validation.csv is the input file" in refused("audit", "reviews.csv")
    Path("out-near-duplicates.csv").write_bytes(LABELLED)
    assert "out-near-duplicates.csv exists" in refused("audit")


def test_work_that_is_saved_while_the_command_runs_is_kept():
    with claims.claimed_files("predict", ["out.csv"], [], force=False) as (file,):
        Path("out.csv").write_bytes(LABELLED)
        with pytest.raises(taxotune.InputError, match="--force"):
            file.write([b"predictions"])
    assert Path("out.csv").read_bytes() == LABELLED


@to_a_file
def test_the_mode_and_a_link_survive(command):
    out, target = Path(TO_A_FILE[command][1]), Path("private")
    target.touch(mode=0o600)
    out.symlink_to(target)
    call(command)
    assert out.is_symlink() and target.read_bytes()
    assert target.stat().st_mode & 0o777 == 0o600


@to_a_folder
@pytest.mark.parametrize("name", ["model.json", "download.partial"])
def test_a_folder_with_anything_in_it_is_refused(command, name):
    os.mkdir("out")
    Path("out", name).write_text("mine")
    assert "not empty" in refused(command)


@pytest.mark.parametrize("command", WRITERS)
def test_an_unwritable_or_claimed_name_is_refused_before_any_work(command, monkeypatch):
    monkeypatch.setattr("taxotune.classifiers.texts.Texts.of", lambda *_: pytest.fail("It worked"))
    out = WRITERS[command][1]
    assert "cannot be written" in refused(command, f"train.csv/{out}")
    is_file = command in TO_A_FILE
    claim = (
        claims.claimed_files(command, [out], [], force=False)
        if is_file
        else claims.claimed_folder(out, "model", [])
    )
    with claim:
        assert f"is being written by process {os.getpid()}" in call(command, expect=2).stderr


@pytest.mark.parametrize("command", WRITERS)
def test_a_failed_write_is_named_and_leaves_nothing_and_the_same_command_works(command):
    before, write = contents(), Disk.write

    def full_disk(disk, path, *rest):
        if os.path.basename(path) in (
            "out.csv",
            "out.jsonl",
            "out.html",
            "README.md",
            "sweep.json",
        ):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        write(disk, path, *rest)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Disk, "write", full_disk)
        error = call(command, expect=1).stderr
    assert "No space left" in error and WRITERS[command][1] in error
    assert contents() == before
    call(command)


KILLED_AT_THE_LAST_WRITE = """
import os, signal, sys
from pathlib import Path
from taxotune.cli.main import run

def replace(partial, target):
    if target.name in ("out.csv", "out.jsonl", "out.html", "model.json", "sweep.json"):
        os.kill(os.getpid(), signal.SIGKILL)
    os.replace(partial, target)

Path.replace = replace
run()
"""


@pytest.mark.slow
@pytest.mark.parametrize("command", WRITERS)
def test_after_a_kill_the_same_command_works_and_ships_nothing_partial(command):
    line, out = WRITERS[command]
    killed = [sys.executable, "-c", KILLED_AT_THE_LAST_WRITE, *line.split(), "--out", out]
    assert subprocess.run(killed, check=False).returncode == -signal.SIGKILL
    assert list(Path().rglob("*.partial"))
    if command in TO_A_FOLDER:
        Path("out/notes.txt").write_text("mine")
        assert "not empty" in refused(command)
        os.remove("out/notes.txt")
    call(command)
    leftovers = ("*.partial", "*.lease", "lease.json", "unfinished.json")
    assert [path for pattern in leftovers for path in Path().rglob(pattern)] == []
