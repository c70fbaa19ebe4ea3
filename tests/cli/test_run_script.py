"""`./run` on a machine whose Python is too old."""

import shutil
import subprocess

# Stands in for every use that `./run` makes of a Python, and notes each.
PYTHON = """#!/bin/sh
[ "$1" = -c ] && exit {unfit}
echo "{name} $*" >> calls
[ "$2" != venv ] || {{ cp "$0" .venv/bin/python; cp "$0" .venv/bin/pip; }}
"""


def test_it_says_what_is_needed_and_later_replaces_the_unfit_venv(tmp_path, pytestconfig):
    def add_python(path, *, unfit):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(PYTHON.format(name=path.name, unfit=int(unfit)))
        path.chmod(0o755)

    def install():
        env = {"PATH": str(tmp_path / "bin")}
        return subprocess.run([tmp_path / "run", "install"], env=env, capture_output=True)

    shutil.copy(pytestconfig.rootpath / "run", tmp_path)
    for path in ("bin/python3", ".venv/bin/python", ".venv/bin/pip"):
        add_python(tmp_path / path, unfit=True)
    for tool in ("dirname", "cp"):
        (tmp_path / "bin" / tool).symlink_to(shutil.which(tool))
    refused = install()
    assert (refused.returncode, b"needs Python 3.11" in refused.stderr) == (1, True)
    assert not (tmp_path / "calls").exists()
    add_python(tmp_path / "bin/python3.12", unfit=False)
    assert install().returncode == 0
    made, installed = (tmp_path / "calls").read_text().splitlines()
    assert made == "python3.12 -m venv --clear .venv"
    assert installed.startswith("python3.12 -m pip install")
