#!/usr/bin/env bash
# From the project's folder, with its environment active:  sbatch launch/slurm.sbatch RECIPE run.dir=FOLDER [key=value ...]
# FOLDER must be on a disk that all the machines share. The job requeues itself until the run is finished.
#SBATCH --job-name=anuvad-nmt
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=2
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

max_time=${MAX_TIME:-3h55m}  # keep it a few minutes under --time
run=$(python -c 'import sys, nmt; print(nmt.load_config(sys.argv[1], sys.argv[2:]).run.dir)' "$@")
head=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)

srun python -m torch.distributed.run --nnodes "$SLURM_JOB_NUM_NODES" --nproc-per-node "${SLURM_GPUS_ON_NODE:-1}" \
    --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" --rdzv-endpoint "$head:${PORT:-$((20000 + SLURM_JOB_ID % 10000))}" \
    launch/train.py "$@" "run.max_time=$max_time"

# A failure has ended the script by now, so a broken job is never requeued for ever.
if grep -q '"stopped_by": "run.max_time"' "$run/summary.json"; then
    scontrol requeue "$SLURM_JOB_ID"
fi
