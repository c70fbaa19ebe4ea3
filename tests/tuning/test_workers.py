"""Workers that come late, die, or cannot start, and clusters that cannot be joined."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import ray
import toy

import taxotune
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.tuning.driver import Driver

pytestmark = pytest.mark.slow
WAITING_FOR_A_CARD = {"address": "auto", "gpus": 1, "cpus": 1, "folds": 2}


class Enough(Exception):
    pass


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch, shared_ray, with_plugins):
    monkeypatch.chdir(tmp_path)
    toy.write_csv("d.csv", toy.rows(90, noise=0.2))


def processes_in(notes):
    lines = Path(os.environ["XDG_STATE_HOME"], notes).read_text().splitlines()
    return [int(line.split()[0]) for line in lines]


def test_while_a_gpu_is_awaited_the_cpu_trials_keep_their_process():
    def watch(status):
        if status.trials_done >= 6:
            raise Enough

    settings = {"families": "noting,onacard", "space": {"noting": {"notes": "late"}}, "trials": 50}
    with pytest.raises(Enough):
        taxotune.sweep("d.csv", "run", on_progress=watch, **settings, **WAITING_FOR_A_CARD)
    assert "onacard" in {trial.family for trial in SweepFolder.open("run").trials()}
    assert len(set(processes_in("late"))) == 1


def test_the_wait_for_workers_has_an_end():
    settings = {"families": "onacard", "trials": 1, "worker_timeout": "2s"}
    with pytest.raises(taxotune.SweepError, match=r"No GPU worker came in 2 s.*--gpus 0"):
        taxotune.sweep("d.csv", "run", **settings, **WAITING_FOR_A_CARD)
    assert taxotune.status("run").state == "interrupted"


def test_an_actor_that_dies_while_idle_costs_no_trial(monkeypatch):
    next_job, killed = Driver.next_job, []

    def after_a_kill(driver, slots):
        if not killed and not driver.schedule.running and driver.schedule.states["noting"].best:
            killed.append(processes_in("idle")[-1])
            os.kill(killed[0], signal.SIGKILL)
        return next_job(driver, slots)

    monkeypatch.setattr(Driver, "next_job", after_a_kill)
    space = {"noting": {"notes": "idle"}}
    taxotune.sweep("d.csv", "run", families="noting", space=space, trials=3, cpus=1, folds=2)
    assert [trial["status"] for trial in toy.read_csv("run/trials.csv")] == ["complete"] * 3
    assert len(set(processes_in("idle"))) == 2


class NotOnTheWorkers:
    def __reduce__(self):
        return __import__, ("a_package_of_the_head",)


def test_a_worker_that_cannot_start_gives_its_real_cause(monkeypatch):
    workload = Driver.workload
    monkeypatch.setattr(
        Driver, "workload", lambda d: replace(workload(d), own_code=NotOnTheWorkers())
    )
    monkeypatch.setattr("taxotune.tuning.executors.lost_jobs._TRIES", 1)
    monkeypatch.setattr("taxotune.tuning.budget.family_state._FAILURES_AT_FIRST", 1)
    with pytest.raises(taxotune.SweepError, match=r"WorkerSetUp: .*No module .*of_the_head"):
        taxotune.sweep("d.csv", "run", families="ridge", trials=1, folds=2)


@pytest.mark.parametrize(
    ("prelude", "environment", "cause"),
    [
        ("import ray; ray.__version__ = '2.0.0'", {}, "cluster's own versions"),
        ("pass", {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": "0" * 64}, "wants its token"),
        ("pass", {"RAY_AUTH_MODE": "disabled"}, "wants its token"),
    ],
    ids=["version", "wrong token", "no token"],
)
def test_a_cluster_that_cannot_be_joined_says_why_and_leaves_out_free(prelude, environment, cause):
    program = f"{prelude}; from taxotune.cli.main import run; run()"
    environment = environment | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
    address = ray.get_runtime_context().gcs_address
    done = subprocess.run(
        [sys.executable, "-c", program, "sweep", "d.csv", "--families", "ridge", "--out", "run",
         "--address", address],
        env=os.environ | environment, capture_output=True, text=True, timeout=100,
    )  # fmt: skip
    assert done.returncode == 2 and cause in done.stderr, done.stderr
    assert not list(Path("run").glob("*"))
