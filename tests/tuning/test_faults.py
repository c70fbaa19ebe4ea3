"""One sweep on three hosts, whose workers come late and are killed, and whose storage fails."""

import json
import random
import subprocess
import time

import pytest
import toy
import yaml
from hosts import HEAD, LAPTOP, SPARE, WORKER, over_ssh, ray_processes

OUT = f"s3://KEY:SECRET@sweeps/run?endpoint_override={LAPTOP}:9000&scheme=http&region=us-east-1"
# It is out of order while the file `outage` exists.
STORAGE = f"""
import os
from moto.moto_server.werkzeug_app import create_backend_app
from werkzeug.serving import run_simple

s3 = create_backend_app("s3")
s3.test_client().put("/sweeps", headers={{"Authorization": "KEY"}})

def serve(environ, respond):
    if os.path.exists("outage"):
        environ["wsgi.input"].read(int(environ.get("CONTENT_LENGTH") or 0))
        respond("503 Service Unavailable", [])
        return []
    return s3(environ, respond)

run_simple("{LAPTOP}", 9000, serve, threaded=True)
"""
SWEEP = f"""
import json, taxotune
from taxotune.storage.folder import Folder

def watch(status):
    print(status.trials_done, file=open("done", "a"))

result = taxotune.sweep("s.yaml", "{OUT}", address="auto", on_progress=watch)
result.trials.to_json("trials.json", orient="records")
status = taxotune.status("{OUT}")
names = Folder.at("{OUT}").names()
json.dump([status.state, status.gpu_hours, status.gpu_busy, names], open("end.json", "w"))
"""
TRIALS = 30


@pytest.mark.root
def test_no_trial_is_lost_or_repeated_and_it_ends_with_its_report(laptop, tmp_path):
    on_laptop, hosts = laptop
    chance = random.Random(0)
    toy.write_csv(tmp_path / "d.csv", toy.rows(60, noise=0.2))
    space = {"onacard": {"seconds": 0.3, "notes": "pids"}}
    settings = {"data": "d.csv", "families": "onacard", "folds": 2, "trials": TRIALS, "gpus": 2}
    settings |= {"space": space, "scheduler": "none", "trials_per_gpu": 1, "budget": "10m"}
    files = {"s.yaml": yaml.safe_dump(settings), "storage.py": STORAGE, "sweep.py": SWEEP}
    for name, content in files.items():
        (tmp_path / name).write_text(content)

    def start(host, line):
        line = f"export XDG_STATE_HOME=/mnt RAY_AUTH_MODE=token RAY_AUTH_TOKEN={'0' * 64}; {line}"
        return subprocess.Popen(on_laptop(over_ssh(host, line)), stdin=subprocess.DEVNULL)

    def start_ray(host, options=f"--address {HEAD}:6379 --num-cpus 0 --num-gpus 1"):
        own = f"--node-ip-address {host} --object-store-memory 300000000"
        assert start(host, f"ray start {own} {options} > ray-{host}.log 2>&1").wait(120) == 0

    def after_more_trials():
        def done():
            counts = (tmp_path / "done").read_text().split() if (tmp_path / "done").exists() else []
            return max(map(int, counts), default=0)

        wanted = done() + chance.randint(2, 4)
        toy.wait_for(lambda: done() >= wanted or sweep.poll() is not None)
        assert sweep.poll() is None

    subprocess.Popen(on_laptop("python storage.py 2> storage.log"))
    start_ray(HEAD, "--head --num-cpus 1 --include-dashboard false --disable-usage-stats")
    sweep = start(HEAD, "python sweep.py")
    start_ray(WORKER)
    after_more_trials()
    (tmp_path / "outage").touch()
    # Longer than a lease lasts.
    time.sleep(35)
    (tmp_path / "outage").unlink()
    after_more_trials()
    (actor,) = (one for one in ray_processes(hosts, "worker") if "JobTrain" in one.cmdline()[0])
    actor.kill()
    start_ray(SPARE)
    after_more_trials()
    for process in ray_processes(hosts, "worker"):
        process.kill()
    assert sweep.wait(timeout=400) == 0

    trials = [t for t in json.loads((tmp_path / "trials.json").read_text()) if t["trial"]]
    assert [trial["status"] for trial in trials] == ["complete"] * TRIALS
    assert len({str(trial["params"]) for trial in trials}) == TRIALS
    assert {trial["host"] for trial in trials} == {"worker", "spare"}
    fits = [line.split()[0] for line in (tmp_path / "pids").read_text().splitlines()]
    # Two folds a trial, two trials cut short, and the reruns that finalize the best.
    assert len(set(fits)) <= 4 and len(fits) <= 2 * TRIALS + 2 * 2 + 12
    state, gpu_hours, gpu_busy, names = json.loads((tmp_path / "end.json").read_text())
    assert state == "finished" and {"report.html", "model"} <= set(names)
    assert gpu_hours > 0 and 0 < gpu_busy < 1
