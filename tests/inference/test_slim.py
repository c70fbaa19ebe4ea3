"""What taxotune-slim declares, and how it refuses. `.ci/slim` installs and runs the real thing."""

import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/store/format-1"
WITHOUT_HEAVY_PACKAGES = """
import sys
heavy = "torch transformers ray optuna sklearn matplotlib pandas pyarrow"
sys.modules |= dict.fromkeys(heavy.split())
from taxotune.cli.main import run
run()
"""


def test_it_has_the_version_and_some_of_the_dependencies_of_the_whole():
    whole, slim = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "slim")
    )
    assert set(slim["dependencies"]) < set(whole["dependencies"])
    for key in ("version", "requires-python", "scripts"):
        assert slim[key] == whole[key]


@pytest.mark.parametrize(
    ("arguments", "hint"),
    [
        (["sweep", STORED / "texts.csv"], "install the package taxotune"),
        (["predict", STORED / "ensemble", STORED / "texts.csv"], "taxotune export"),
        (["predict", STORED / "sweep/model", "texts.parquet"], "pip install pyarrow"),
    ],
)
def test_what_it_lacks_is_named(arguments, hint, tmp_path):
    (tmp_path / "texts.parquet").write_bytes(b"PAR1\0\0\0\0PAR1")
    command = [sys.executable, "-c", WITHOUT_HEAVY_PACKAGES, *arguments, "--out", "out.csv"]
    done = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert (done.returncode, "Traceback" in done.stderr) == (2, False), done.stderr
    assert hint in done.stderr


def test_it_evaluates_a_model(tmp_path):
    file = tmp_path / "d.csv"
    file.write_text("text,label\nmy refund,billing > refund\nhello,greeting\n")
    arguments = ["evaluate", STORED / "sweep/model", file, "--include-seen"]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_HEAVY_PACKAGES, *arguments], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
