"""The sbatch files on a real Slurm of two nodes, each stopped and requeued once."""

import subprocess
import time
from pathlib import Path

import pytest
import toy
import yaml
from hosts import HEAD, WORKER, over_ssh

import taxotune

EXAMPLES = Path(__file__).parents[2] / "examples/cluster"
SLURM_CONF = f"""
ClusterName=test
SlurmctldHost=head({HEAD})
SlurmUser=root
AuthInfo=socket=/var/tmp/munge.socket,cred_expire=30
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
StateSaveLocation=/var/tmp/state
SlurmdSpoolDir=/var/tmp/spool
SlurmctldPidFile=/var/tmp/slurmctld.pid
SlurmdPidFile=/var/tmp/slurmd.pid
SlurmctldLogFile=/mnt/slurmctld.log
SlurmdLogFile=/mnt/slurmd-%n.log
NodeName=head NodeAddr={HEAD} CPUs=2 RealMemory=64000
NodeName=worker NodeAddr={WORKER} CPUs=2 RealMemory=64000
PartitionName=all Nodes=head,worker Default=YES
"""
MUNGED = (
    "munged --force --key-file /mnt/munge.key --socket /var/tmp/munge.socket --pid-file "
    "/var/tmp/munge.pid --log-file /var/tmp/munge.log --seed-file /var/tmp/munge.seed"
)


@pytest.fixture
def slurm(laptop, tmp_path):
    """Gives a function that runs a command on the first node, and returns what it printed."""
    on_laptop, _ = laptop
    (tmp_path / "slurm.conf").write_text(SLURM_CONF)
    (tmp_path / "munge.key").write_bytes(bytes(range(64)))

    def run(line, host=HEAD):
        command = on_laptop(over_ssh(host, f"export SLURM_CONF=/mnt/slurm.conf; {line}"))
        return subprocess.check_output(command, stdin=subprocess.DEVNULL, text=True, timeout=60)

    run(f"mkdir /var/tmp/state && {MUNGED} && slurmctld && slurmd")
    run(f"{MUNGED} && slurmd", WORKER)
    toy.wait_for(lambda: run("sinfo --noheader --format '%D %T'") == "2 idle\n", 60)
    return run


@pytest.mark.root
@pytest.mark.parametrize(
    ("file", "options", "nodes"),
    [
        ("one-node.sbatch", "-c 1 -w head", {"head"}),
        ("several-nodes.sbatch", "", {"head", "worker"}),
    ],
)
def test_a_job_is_warned_of_its_end_and_finishes_after_a_requeue(
    slurm, tmp_path, file, options, nodes
):
    # These nodes have no cards to ask for.
    lines = (EXAMPLES / file).read_text().splitlines(keepends=True)
    (tmp_path / file).write_text("".join(line for line in lines if "--gpus-per-node" not in line))
    toy.write_csv(tmp_path / "d.csv", toy.rows(60, noise=0.2))
    trials = 6 if len(nodes) == 1 else 30
    space = {"faulty": {"seconds": 0.5}}
    settings = {"data": "d.csv", "families": "faulty", "folds": 2, "trials": trials, "space": space}
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(settings | {"scheduler": "none"}))

    def finished():
        table = tmp_path / "run/trials.csv"
        rows = toy.read_csv(table) if table.exists() else []
        return {row["trial"]: row for row in rows if row["status"] == "complete"}

    def state():
        return dict(p.partition("=")[::2] for p in slurm(f"scontrol show job {job}").split())

    job = int(slurm(f"sbatch --parsable {options} {file} s.yaml --out run"))
    toy.wait_for(lambda: finished() or state()["JobState"] == "FAILED")
    slurm(f"scancel --batch --signal USR1 {job}")
    toy.wait_for(lambda: state()["JobState"] not in ("RUNNING", "COMPLETING"))
    log = (tmp_path / f"slurm-{job}.out").read_text
    assert state()["Restarts"] == "1" and "Interrupted. To go on" in log(), log()
    kept = finished()
    # Slurm refuses a job that starts within the second in which its last credential was revoked.
    time.sleep(2)
    slurm(f"scontrol update job {job} StartTime=now")
    toy.wait_for(lambda: state()["JobState"] in ("COMPLETED", "FAILED"))
    assert (state()["JobState"], taxotune.status(tmp_path / "run").state) == (
        "COMPLETED",
        "finished",
    ), log()
    assert 0 < len(kept) < len(finished()) == trials and kept.items() <= finished().items()
    assert {row["host"] for row in finished().values()} == nodes
