#!/bin/bash
# A sweep on several Slurm nodes, which must all see --out. With taxotune's environment active:
#   sbatch examples/cluster/several-nodes.sbatch train.csv --budget 2h --out run
#SBATCH --job-name=taxotune
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
# Whole nodes, because `ray symmetric-run` ends with `ray stop`, which ends every Ray of yours there.
#SBATCH --exclusive
#SBATCH --mem=0
#SBATCH --time=04:00:00
# Two minutes before the time limit, this script alone gets a signal.
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# Encoders come from the cache that `taxotune fetch` has filled.
export HF_HUB_OFFLINE=1
export RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
export RAY_worker_niceness=0 RAY_SYMMETRIC_RUN_CLUSTER_WAIT_TIMEOUT=300
# Ray's ports are open to the other users of the network, so only this job's nodes get the token.
RAY_AUTH_TOKEN=$(python -c 'import secrets; print(secrets.token_hex(32))')
export RAY_AUTH_MODE=token RAY_AUTH_TOKEN

# This script runs on the first node, which is also Ray's head and runs the sweep.
head=$SLURMD_NODENAME:6379
NOTES=$(mktemp -d)
export NOTES
trap 'rm -r "$NOTES"' EXIT
sweep='taxotune sweep "$@" --resume --address auto & echo $! > "$NOTES/pid"
       wait $!; echo $? > "$NOTES/status"'

# Without --wait, the other nodes would look for the head for a minute after it has stopped.
srun --wait=1 ray symmetric-run --address "$head" --min-nodes "$SLURM_JOB_NUM_NODES" -- \
  sh -c "$sweep" sh "$@" &
nodes=$!
trap 'kill -USR1 "$(cat "$NOTES/pid")"; wait $nodes; scontrol requeue $SLURM_JOB_ID' USR1
wait $nodes
exit "$(cat "$NOTES/status" || echo 1)"
