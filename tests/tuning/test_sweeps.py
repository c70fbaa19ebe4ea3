"""Sweeps on real Ray that meet with trouble."""

import json
import os
import shutil
import signal
import subprocess
from contextlib import suppress
from pathlib import Path
from unittest.mock import Mock

import boto3
import in_process
import pandas as pd
import psutil
import pytest
import toy
import yaml
from moto.server import ThreadedMotoServer

import taxotune
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.tuning import sweep as sweeping

WITH_FAULTY = {"PYTHONPATH": str(Path(__file__).parents[1] / "plugin")}


@pytest.fixture
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    toy.write_csv("d.csv", toy.rows(90, noise=0.2))
    toy.write_csv("fresh.csv", toy.rows(90, noise=0.2, seed=1))
    return tmp_path


def sweep_file(**settings):
    Path("s.yaml").write_text(yaml.safe_dump({"data": "d.csv", "folds": 2} | settings))
    return "s.yaml"


@pytest.fixture
def start():
    """Starts commands in the background. None outlives a failed test."""
    started, env = [], os.environ | WITH_FAULTY

    def start(*arguments):
        command = toy.command(*arguments)
        pipes = {"stdout": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, env=env, start_new_session=True, **pipes))
        return started[-1]

    yield start
    for process in started:
        process.kill()


def finished(folder="run"):
    rows = toy.read_csv(f"{folder}/trials.csv") if Path(folder, "trials.csv").exists() else []
    return {row["trial"]: row for row in rows if row["status"] in ("complete", "pruned")}


def end(process, how):
    """Signal a sweep, and see that none of its processes outlives it."""
    children = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(how)
    output = process.communicate(timeout=40)[0]
    assert len(children) >= 3
    toy.wait_for(lambda: not any(map(toy.is_alive, children)), seconds=20)
    return output


@pytest.mark.slow
def test_each_kind_of_fault_fails_one_trial_alone(home, shared_ray, with_plugins):
    space = {"failing": {"x": 0.5, "seconds": 0}}
    settings = sweep_file(families=["failing"], space=space, trials=5, trial_timeout="1h")
    toy.call("sweep", settings, "--out", "run", "--cpus", 1)
    trials = toy.read_csv("run/trials.csv")
    assert {json.loads(t["params"])["fault"]: t["error"].partition(":")[0] for t in trials} == {
        "none": "",
        "memory": "MemoryError",
        "nan": "FloatingPointError",
        "hang": "TimeoutError",
        "crash": "WorkerDied",
    }
    assert [trial["status"] for trial in trials].count("failed") == 4


def test_when_every_trial_fails_it_exits_1_with_the_cause(home, monkeypatch, with_plugins):
    in_process.use(monkeypatch)
    settings = sweep_file(families=["failing"], space={"failing": {"fault": "memory"}}, trials=9)
    done = toy.call("sweep", settings, "--out", "run", "--cpus", 1, expect=1)
    assert "MemoryError: injected" in done.stderr
    toy.call("resume", "run", expect=1)


@pytest.mark.slow
def test_a_budget_alone_ends_a_sweep_and_leaves_a_model(home, shared_ray):
    """On a slow machine that is the baseline. The planner's tests hold it to the second."""
    toy.call("sweep", sweep_file(families=["ridge"], cpus=1), "--out", "run", "--budget", "8s")
    assert SweepFolder.open("run").progress().state == "finished"
    assert taxotune.evaluate("run/model", "fresh.csv")["micro_f1"] > 0.7


@pytest.mark.slow
def test_one_reused_actor_keeps_its_memory_flat(home, shared_ray, with_plugins):
    space = {"noting": {"notes": "pids"}}
    settings = sweep_file(families=["noting"], space=space, cpus=1, trials=20)
    toy.call("sweep", settings, "--out", "run")
    notes = pd.read_csv(
        Path(os.environ["XDG_STATE_HOME"], "pids"), sep=" ", names=["process", "bytes"]
    )
    assert len(finished()) == 20
    assert notes["process"].nunique() == 1
    # Each learner holds 40 MB.
    assert notes["bytes"].max() - notes["bytes"][:6].max() < 100e6


@pytest.mark.slow
def test_killed_three_times_it_ends_with_exactly_its_trials(home, start):
    settings = sweep_file(families=["svm", "faulty"], space={"faulty": {"seconds": 0.2}}, trials=40)
    process, kept = start("sweep", settings, "--out", "run"), {}
    for moment in (2, 14, 27):
        toy.wait_for(lambda moment=moment: len(finished()) >= moment)
        end(process, signal.SIGKILL)
        assert kept.items() <= finished().items()
        assert len(kept := finished()) < 40
        assert taxotune.status("run").state == "interrupted"
        process = start("resume", "run")
    assert process.wait(timeout=300) == 0
    assert kept.items() <= finished().items()
    assert len(toy.read_csv("run/trials.csv")) == len(finished()) == 40
    os.rename("run", "moved")
    toy.run("resume", "moved", "--trials", 5, env=WITH_FAULTY)
    assert len({(trial["family"], trial["params"]) for trial in finished("moved").values()}) == 45


@pytest.mark.slow
def test_signals_leave_a_model_and_the_cut_trial_goes_on_from_its_checkpoint(home, encoder, start):
    space = {"bert": {"epochs": 80}}
    settings = sweep_file(
        families=["svm", "bert"], encoder=encoder, space=space, trials=2, checkpoint_every="0.3s"
    )
    process = start("sweep", settings, "--out", "run")
    toy.wait_for(lambda: finished() and Path("run/checkpoints/2.zip").exists())
    with pytest.raises(taxotune.InputError, match=f"being run by process {process.pid}"):
        taxotune.resume("run")
    assert "taxotune resume run" in end(process, signal.SIGINT)
    assert process.returncode == 130
    assert [trial["status"] for trial in toy.read_csv("run/trials.csv")] == [
        "complete",
        "interrupted",
    ]
    assert "was interrupted" in Path("run/report.html").read_text()
    assert taxotune.evaluate("run/model", "fresh.csv")["micro_f1"] > 0.7
    sweep = SweepFolder.open("run")

    process = start("resume", "run")
    toy.wait_for(lambda: sweep.trials()[2].status == "running")
    end(process, signal.SIGTERM)
    assert process.returncode == 130
    toy.run("resume", "run")
    assert [(t.status, t.resumed) for t in sweep.trials()[1:]] == [
        ("complete", False),
        ("complete", True),
    ]
    assert not list(Path("run/checkpoints").iterdir())


@pytest.mark.slow
def test_a_batch_system_stops_it_in_any_way_and_the_same_command_finishes_it(home, start):
    settings = sweep_file(families=["faulty"], space={"faulty": {"seconds": 0.2}}, trials=16)
    command = "sweep", settings, "--out", "run", "--resume"

    def to_every_process(pid, how):
        for one in [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]:
            with suppress(psutil.NoSuchProcess):
                one.send_signal(how)

    kept = {}
    for send, how in [
        (os.killpg, signal.SIGTERM),
        (os.killpg, signal.SIGUSR1),
        (to_every_process, signal.SIGTERM),
    ]:
        Path("run/report.html").unlink(missing_ok=True)
        process = start(*command)
        toy.wait_for(lambda kept=kept: len(finished()) > len(kept))
        children = psutil.Process(process.pid).children(recursive=True)
        send(process.pid, how)
        # Without an end of its own, the last way would take over a minute.
        assert process.wait(timeout=45) == 130
        toy.wait_for(lambda children=children: not any(map(toy.is_alive, children)), seconds=20)
        assert taxotune.status("run").state == "interrupted"
        assert send is to_every_process or "was interrupted" in Path("run/report.html").read_text()
        assert kept.items() <= finished().items()
        kept = finished()
    assert start(*command).wait(timeout=300) == 0
    assert len(toy.read_csv("run/trials.csv")) == len(finished()) == 16


def test_a_signal_after_the_search_leaves_a_finished_sweep_with_its_report(home, monkeypatch):
    in_process.use(monkeypatch)
    states = []

    def write_report(results):
        os.kill(os.getpid(), signal.SIGTERM)
        states.append((results.progress.state, SweepFolder.open("run").progress().state))

    monkeypatch.setattr("taxotune.tuning.sweep.write_report", write_report)
    taxotune.sweep("d.csv", "run", families="ridge", trials=1, folds=2)
    assert (states, taxotune.status("run").state) == ([("finished", "running")], "finished")


def test_resuming_takes_other_hardware_and_refuses_other_settings(home, monkeypatch):
    in_process.use(monkeypatch)
    command = "sweep", sweep_file(families=["ridge"], trials=2), "--out", "run", "--resume"
    toy.call(*command, "--cpus", 7, "--gpus", 0)
    before = finished()
    assert "Winner" in toy.call(*command, "--cpus", 1).stdout
    assert finished() == before
    assert "another seed, trials" in toy.call(*command, "--seed", 1, "--trials", 3, expect=2).stderr
    os.mkdir("other")
    shutil.copy("s.yaml", "other")
    shutil.copy("fresh.csv", "other/d.csv")
    assert "another data." in toy.call("sweep", "other/s.yaml", *command[2:], expect=2).stderr
    executor_for = Mock(wraps=sweeping.executor_for)
    monkeypatch.setattr(sweeping, "executor_for", executor_for)
    toy.call("resume", "run", "--trials", 1)
    toy.call("resume", "run", "--trials", 1, "--cpus", 3)
    used = [(call.args[0].cpus, call.args[0].gpus) for call in executor_for.call_args_list]
    assert used == [(None, None), (3, None)]


@pytest.mark.slow
def test_the_api_runs_twice_in_one_process_and_repeats_exactly(home):
    texts = [row.text for row in toy.rows(103)]
    frame = pd.DataFrame({"body": texts, "label": ["a"] * 50 + ["b"] * 50 + ["c", "c", "d"]})
    first, second = (
        taxotune.sweep(frame, out, text="body", families="ridge", trials=9, cpus=1, ensemble=False)
        for out in ("one", "two")
    )
    pd.testing.assert_frame_equal(
        first.trials[["params", "score"]], second.trials[["params", "score"]]
    )
    assert list(first.model.predict_proba(frame).columns) == ["a", "b", "c", "d"]
    assert repr(first).startswith("Winner: ridge")


@pytest.mark.slow
def test_a_sweep_lives_in_object_storage(home):
    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    try:
        endpoint = f"127.0.0.1:{server.get_host_and_port()[1]}"
        key = {"aws_access_key_id": "AKIAKEY", "aws_secret_access_key": "SECRET"}
        client = boto3.client("s3", "us-east-1", endpoint_url=f"http://{endpoint}", **key)
        # The mock servers of one process share their buckets, so this name is no other test's.
        client.create_bucket(Bucket="whole")

        def uri(path):
            return f"s3://AKIAKEY:SECRET@{path}?endpoint_override={endpoint}&scheme=http&region=us-east-1"

        run = uri("whole/run")
        assert (
            "--out"
            in toy.run(
                "sweep", "d.csv", "--families", "svm", "--out", uri("absent/run"), expect=2
            ).stderr
        )
        done = toy.run("sweep", "d.csv", "--families", "svm", "--trials", 3, "--out", run)
        # Only a process of its own shows all that Ray prints while it starts and stops.
        assert done.stderr == "" and "ray" not in done.stdout.lower()
        shown = done.stdout
        toy.run("resume", run, "--trials", 2)
        client.delete_object(Bucket="whole", Key="run/report.html")
        shown += toy.run("report", run).stdout + toy.run("best", run).stdout
        assert (
            b"5 trials" in client.get_object(Bucket="whole", Key="run/report.html")["Body"].read()
        )
        toy.run("train", uri("whole/run/best/svm.yaml"), "--out", "again")
        toy.run("predict", uri("whole/run/model"), "d.csv", "--out", "p.jsonl")
        written = list(map(json.loads, Path("p.jsonl").read_text().splitlines()))
        assert written == taxotune.predict("again", "d.csv")
        for _ in range(2):
            shown += toy.call("predict", "again", "d.csv", "--out", uri("whole/p.csv")).stdout
        shown += toy.call("export", "again", "--out", uri("whole/fast")).stdout
        shown += toy.call("export", "again", "--out", uri("whole/fast"), expect=2).stderr
        names = [one["Key"] for one in client.list_objects_v2(Bucket="whole")["Contents"]]
        stored = b"".join(client.get_object(Bucket="whole", Key=n)["Body"].read() for n in names)
        assert "s3://whole/run" in shown and b"SECRET" not in shown.encode() + stored
        assert not [name for name in names if "lease" in name or "unfinished" in name]
    finally:
        server.stop()


@pytest.mark.root
def test_a_local_sweep_binds_and_connects_to_loopback_only(home):
    # The namespace has no route out, so that a failure of this test harms nothing.
    traced = 'ip link set lo up && strace -f --seccomp-bpf -e bind,connect,sendto -o trace "$@"'
    sweep = toy.command("sweep", "d.csv", "--families", "svm", "--trials", 2, "--out", "run")
    subprocess.run(["unshare", "--net", "sh", "-c", traced, "-", *sweep], check=True, timeout=200)
    calls = [line for line in Path("trace").read_text().splitlines() if "sa_family=AF_INET" in line]
    assert len(calls) > 10
    assert [
        c for c in calls if ('127.0.0.1"' not in c and '"::1"' not in c) or "htons(53)" in c
    ] == []


@pytest.mark.root
def test_a_full_disk_stops_the_sweep_and_loses_nothing(home):
    script = """
        mkdir disk && mount -t tmpfs -o size=500k none disk
        "$@" sweep d.csv --families svm --trials 50 --out disk/run 2> error; echo $? > status
        cp -r disk/run when-full && mount -o remount,size=50m disk
        "$@" resume disk/run && cp -r disk/run run
    """
    subprocess.run(
        ["unshare", "--mount", "sh", "-c", script, "-", *toy.command()], check=True, timeout=250
    )
    assert Path("status").read_text() == "1\n"
    (line,) = Path("error").read_text().splitlines()
    assert "No space left" in line
    assert finished("when-full")
    assert finished("when-full").items() <= finished().items()
    assert len(toy.read_csv("run/trials.csv")) == len(finished()) == 50
