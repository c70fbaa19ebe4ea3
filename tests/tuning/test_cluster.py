"""The cluster files, and a real `ray up` between hosts in network namespaces."""

import json
import re
import shutil
import subprocess
from importlib.metadata import version
from pathlib import Path

import pytest
import toy
import yaml
from hosts import HEAD, WORKER, ray_processes
from ray.autoscaler._private.util import prepare_config, validate_config

from taxotune.storage.settings import SweepSettings
from taxotune.storage.sweep_folder import SweepFolder
from taxotune.tuning.executors.hardware import planned_gpus

ROOT = Path(__file__).parents[2]
OWN_MACHINES = ROOT / "examples/cluster/own-machines.yaml"


@pytest.mark.parametrize("path", [ROOT / "cluster.yaml", OWN_MACHINES])
def test_ray_accepts_the_file_and_adds_no_unsafe_default(path):
    config = prepare_config(yaml.safe_load(path.read_text()))
    validate_config(config)
    assert config["auth_mode"] == "token"
    assert "--dashboard-host=127.0.0.1" in config["head_start_ray_commands"][-1]
    assert "--disable-usage-stats" in config["head_start_ray_commands"][-1]
    assert "RAY_enable_autoscaler_v2=0" in config["head_start_ray_commands"][-1]
    assert all((ROOT / source).exists() for source in config["file_mounts"].values())
    assert any("-c ~/taxotune/versions.txt" in line for line in config["head_setup_commands"])
    assert not any(unsafe in json.dumps(config) for unsafe in ("0.0.0.0", "ray-wheels"))


def test_the_nodes_install_the_versions_that_the_tests_run_on():
    pins = re.findall(r"(\w+)==(\d+\.\d+)", (ROOT / "examples/cluster/versions.txt").read_text())
    assert pins == [(name, ".".join(version(name).split(".")[:2])) for name in ("torch", "ray")]


def test_a_sweep_on_the_head_plans_for_gpu_workers_yet_to_start(tmp_path, monkeypatch):
    config = prepare_config(yaml.safe_load((ROOT / "cluster.yaml").read_text()))
    (tmp_path / "ray_bootstrap_config.yaml").write_text(json.dumps(config))
    monkeypatch.setenv("HOME", str(tmp_path))
    assert config["available_node_types"]["gpu"]["min_workers"] == 0
    assert planned_gpus(SweepSettings(address="auto")) == 4
    assert planned_gpus(SweepSettings()) is None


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
    lost = ray_processes(hosts, "worker")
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
