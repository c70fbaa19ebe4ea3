"""The commands of docs/data-loop.md, as they stand there."""

import re
import shlex
import subprocess
import sys

import in_process
import toy
from typer.testing import CliRunner

from taxotune.cli.main import app


def test_the_page_goes_round_the_loop(tmp_path, monkeypatch, pytestconfig):
    page = (pytestconfig.rootpath / "docs/data-loop.md").read_text()
    (tmp_path / "examples").symlink_to(pytestconfig.rootpath / "examples")
    monkeypatch.chdir(tmp_path)
    # Starting Ray twice would take longer than all the rest, and other tests do that.
    in_process.use(monkeypatch, report=True)
    printed = {}
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.DOTALL)).splitlines():
        program, *arguments = shlex.split(line)
        if program == "taxotune":
            done = CliRunner().invoke(app, arguments, catch_exceptions=False)
            assert done.exit_code == 0, done.output
            printed[arguments[0]] = done.stdout
        else:
            subprocess.run(re.sub("^python", sys.executable, line), shell=True, check=True)
    assert len(toy.read_csv("suspects.csv")) == 150
    assert len({row["text"] for row in toy.read_csv("more.csv")}) == 250
    assert "B is better" in printed["compare"]
    report = (tmp_path / "first/report.html").read_text()
    assert "Twice the labelled rows (300)" in report and "150 validation rows" in report
