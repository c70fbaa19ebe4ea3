"""The cluster files, and a real `ray up` between hosts in network namespaces."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import toy
import yaml
from ray.autoscaler._private.util import prepare_config, validate_config

from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.tuning.executors.hardware import planned_gpus

ROOT = Path(__file__).parents[2]
OWN_MACHINES = ROOT / "examples/cluster/own-machines.yaml"
HEAD, WORKER = "10.77.0.10", "10.77.0.11"
PROFILE = f"""
export PATH={Path(sys.executable).parent}:/usr/sbin:/usr/bin:/sbin:/bin
export TMPDIR=/var/tmp PYTHONPATH=/mnt/site
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
export HF_HUB_OFFLINE=1 TTY_COMPATIBLE=0
export AUTOSCALER_UPDATE_INTERVAL_S=2 AUTOSCALER_HEARTBEAT_TIMEOUT_S=15
"""
# Ray finds a node's address by way of a public one, unless it is given another.
SITECUSTOMIZE = f"""
import importlib.util, sys

class AimAtTheHead:
    def find_spec(self, name, *_):
        if name != "ray._private.services":
            return None
        sys.meta_path.remove(self)
        network = importlib.import_module("ray._common.network_utils")
        original = network.node_ip_address_from_perspective
        network.node_ip_address_from_perspective = lambda at=None: original(at or "{HEAD}:6379")

sys.meta_path.insert(0, AimAtTheHead())
"""


@pytest.mark.parametrize("path", [ROOT / "cluster.yaml", OWN_MACHINES])
def test_ray_accepts_the_file_and_adds_no_unsafe_default(path):
    config = prepare_config(yaml.safe_load(path.read_text()))
    validate_config(config)
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert "--disable-usage-stats" in config["head_start_ray_commands"][-1]
    assert not any(unsafe in json.dumps(config) for unsafe in ("0.0.0.0", "ray-wheels"))


def test_a_sweep_on_the_head_plans_for_gpu_workers_yet_to_start(tmp_path, monkeypatch):
    config = prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))
    (tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
    monkeypatch.setenv("HOME", str(tmp_path))
    assert config["available_node_types"]["gpu"]["min_workers"] == 0
    assert planned_gpus(SweepSettings(address="auto")) == 4
    assert planned_gpus(SweepSettings()) is None


@pytest.fixture
def laptop(tmp_path):
    """Gives the command line that runs a shell command on the laptop, and the hosts' process."""
    for key in ("host_key", "key"):
        subprocess.run(
            ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", tmp_path / key], check=True
        )
    others = [
        line
        for line in Path("/etc/passwd").read_text().splitlines()
        if not line.startswith("root:")
    ]
    files = {
        "sshd_config": "HostKey /mnt/host_key\nAuthorizedKeysFile /mnt/key.pub\n"
        "StrictModes no\nPidFile none\n",
        "hosts": f"127.0.0.1 localhost\n{HEAD} head\n{WORKER} worker\n",
        "site/sitecustomize.py": SITECUSTOMIZE,
    }
    for host in ("laptop", "head", "worker"):
        files[f"{host}/passwd"] = "\n".join([f"root:*:0:0::/mnt/{host}:/bin/bash", *others, ""])
        files[f"{host}/.bashrc"] = files[f"{host}/.bash_profile"] = PROFILE
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    isolated = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    hosts = subprocess.Popen([*isolated, "bash", Path(__file__).with_name("hosts.sh"), tmp_path])
    try:
        toy.wait_for((tmp_path / "ready").exists, 20)
        (inside,) = psutil.Process(hosts.pid).children()
        enter = ["nsenter", "--target", str(inside.pid), "--net", "--pid", "--mount", "env", "-i"]
        yield (
            lambda line: [*enter, "HOME=/mnt/laptop", "/bin/bash", "-lc", f"cd /mnt && {line}"],
            inside,
        )
    finally:
        hosts.kill()
        hosts.wait()


@pytest.mark.root
def test_a_sweep_spans_the_cluster_and_survives_the_loss_of_its_worker(laptop, tmp_path, encoder):
    on_laptop, hosts = laptop
    config = yaml.safe_load(OWN_MACHINES.read_text())
    config["provider"] |= {"head_ip": HEAD, "worker_ips": [WORKER]}
    config["auth"] = {"ssh_user": "root", "ssh_private_key": "/mnt/key"}
    # The hosts have no network to install from, and share this machine's Python.
    for key in [key for key in config if key.endswith(("setup_commands", "_mounts", "_files"))]:
        del config[key]
    small = "--object-store-memory=300000000 --num-cpus"
    config["head_start_ray_commands"][-1] += f" --node-ip-address={HEAD} {small}=1"
    config["worker_start_ray_commands"][-1] += f" --node-ip-address={WORKER} {small}=0 --num-gpus=1"
    (tmp_path / "cluster.yaml").write_text(yaml.safe_dump(config))
    shutil.copytree(encoder, tmp_path / "encoder")
    toy.write_csv(tmp_path / "d.csv", toy.rows(90, noise=0.2))
    settings = {
        "data": "d.csv",
        "families": ["svm", "bert"],
        "encoder": "encoder",
        "folds": 2,
        "gpus": 1,
    }
    fixed = {"epochs": 80, "batch_size": 16, "learning_rate": 1e-3}
    settings |= {"trials": 2, "checkpoint_every": "2s", "space": {"bert": fixed}}
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(settings))

    def on_head(line):
        return on_laptop(f"ray exec cluster.yaml 'taxotune {line} --address auto'")

    subprocess.run(
        on_laptop("ray up -y cluster.yaml"), check=True, timeout=200, stdin=subprocess.DEVNULL
    )
    running = subprocess.Popen(
        on_head("sweep /mnt/s.yaml --out /mnt/run"), stdin=subprocess.DEVNULL
    )
    toy.wait_for(lambda: any(tmp_path.glob("run/checkpoints/*.zip")), 200)
    (worker,) = (host for host in hosts.children() if "hostname worker" in host.cmdline()[-1])
    lost = [p for p in worker.children(recursive=True) if p.name().startswith("ray")]
    assert len(lost) >= 2
    for process in lost:
        process.kill()
    assert running.wait(timeout=400) == 0
    sweep = SweepFolder.open(tmp_path / "run")
    assert [(t.status, t.resumed) for t in sweep.trials() if t.family == "bert"] == [
        ("complete", True)
    ]
    assert sweep.finalize_records()["bert"].refitted

    job = "ray job submit --address http://127.0.0.1:8265 -- taxotune resume /mnt/run --trials 2"
    submit = on_laptop(f"ray exec cluster.yaml '{job}'")
    subprocess.run(submit, check=True, timeout=300, stdin=subprocess.DEVNULL)
    trials = toy.read_csv(tmp_path / "run/trials.csv")
    assert [trial["status"] in ("complete", "pruned") for trial in trials] == [True] * 4
    assert {(trial["family"], trial["host"]) for trial in trials} == {
        ("svm", "head"),
        ("bert", "worker"),
    }

    unshared = on_head("sweep /mnt/s.yaml --out /var/tmp/run")
    refused = subprocess.run(
        unshared, capture_output=True, text=True, timeout=200, stdin=subprocess.DEVNULL
    )
    assert "The worker on worker cannot see /var/tmp/run" in refused.stdout + refused.stderr
