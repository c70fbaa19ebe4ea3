"""A laptop and three SSH hosts, in namespaces of their own that have no route out."""

import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import psutil
import toy

NO_WORKERS = "{head_node_type: head, available_node_types: {head: {resources: {}}}}"
LAPTOP, HEAD, WORKER, SPARE = "10.77.0.1", "10.77.0.10", "10.77.0.11", "10.77.0.12"
TESTS = Path(__file__).parent
PROFILE = f"""
export PATH={Path(sys.executable).parent}:/usr/sbin:/usr/bin:/sbin:/bin
export TMPDIR=/var/tmp PYTHONPATH=/mnt/site:{TESTS}/plugin
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
export AWS_EC2_METADATA_DISABLED=true HF_HUB_OFFLINE=1 TTY_COMPATIBLE=0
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


@contextmanager
def started(tmp_path):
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
        "hosts": f"127.0.0.1 localhost\n{HEAD} head\n{WORKER} worker\n{SPARE} spare\n",
        "site/sitecustomize.py": SITECUSTOMIZE,
    }
    for host in ("laptop", "head", "worker", "spare"):
        files[f"{host}/passwd"] = "\n".join([f"root:*:0:0::/mnt/{host}:/bin/bash", *others, ""])
        # Where this file exists, a head does not ask the cloud metadata addresses where it runs.
        files[f"{host}/ray_bootstrap_config.yaml"] = NO_WORKERS
        files[f"{host}/.bashrc"] = files[f"{host}/.bash_profile"] = PROFILE
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(content)
    isolated = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "--kill-child"]
    hosts = subprocess.Popen([*isolated, "bash", TESTS / "hosts.sh", tmp_path])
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


def over_ssh(host, line):
    """The laptop's command that runs `line` on `host`, in the folder that all of them share."""
    inner = shlex.quote(f"bash -lc {shlex.quote(f'cd /mnt && {line}')}")
    return f"ssh -q -i /mnt/key -o StrictHostKeyChecking=no root@{host} {inner}"


def ray_processes(hosts, name):
    (host,) = (one for one in hosts.children() if f"hostname {name}" in one.cmdline()[-1])
    return [one for one in host.children(recursive=True) if one.name().startswith("ray")]
