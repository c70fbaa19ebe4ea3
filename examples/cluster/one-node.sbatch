#!/bin/bash
# A sweep on one Slurm node. With taxotune's environment active:
#   sbatch examples/cluster/one-node.sbatch train.csv --budget 2h --out run
#SBATCH --job-name=taxotune
#SBATCH --cpus-per-task=8
#SBATCH --gpus-per-node=1
#SBATCH --mem=32G
#SBATCH --time=04:00:00
# Two minutes before the time limit, this script alone gets a signal.
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append

# Encoders come from the cache that `taxotune fetch` has filled.
export HF_HUB_OFFLINE=1

taxotune sweep "$@" --resume &
sweep=$!
trap 'kill -USR1 $sweep; wait $sweep; scontrol requeue $SLURM_JOB_ID' USR1
# After SIGTERM, as on preemption, Slurm itself decides whether the job runs again.
trap 'kill -TERM $sweep; wait $sweep' TERM
wait $sweep
