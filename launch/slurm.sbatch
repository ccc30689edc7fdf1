#!/usr/bin/env bash
# Trains under Slurm, with one process for each GPU. Submit it from the project's folder:
#
#   sbatch [--nodes=2] launch/slurm.sbatch --config=pin_large_batch --workdir=runs/a [OVERRIDES]
#   bash launch/slurm.sbatch --dry-run --config=pin_large_batch --workdir=runs/a
#
# Keep --ntasks-per-node equal to the GPUs in --gres. --gpus-per-task hides each process's
# neighbours from it, which breaks JAX's device assignment. PIN_JAX names the program to run.
# Two minutes before its time limit, the job saves and goes back into the queue.
#
#SBATCH --job-name=pin-jax
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --gres=gpu:4
#SBATCH --cpus-per-task=4
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@120
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail

dry_run=''
step=(srun --kill-on-bad-exit=1 --export=ALL env ${PIN_JAX_MODELS:+"PIN_JAX_MODELS=$PIN_JAX_MODELS"})
step+=(PIN_JAX_CLUSTER=slurm "${PIN_JAX:-$PWD/.venv/bin/pin-jax}" train)
for argument in "$@"; do
  if [[ $argument == --dry-run ]]; then dry_run=1; else step+=("$argument"); fi
done

if [[ -n $dry_run ]]; then
  printf '%q ' "${step[@]}"
  echo
elif [[ -z ${SLURM_JOB_ID:-} ]]; then
  echo "slurm.sbatch: error: submit this file with sbatch, or add --dry-run" >&2
  exit 2
else
  # Some versions of srun do not inherit the job's cores per task.
  export SRUN_CPUS_PER_TASK=${SLURM_CPUS_PER_TASK:-1}
  # --requeue covers pre-emption and failed nodes, but not the time limit. This scancel signals only the step.
  out_of_time=''
  trap 'out_of_time=1; scancel --signal=TERM "$SLURM_JOB_ID" || true' USR1
  # On pre-emption or scancel, Slurm signals the step itself, and the job must last until that has saved.
  trap 'out_of_time=' TERM
  "${step[@]}" &
  while :; do
    wait $! && status=0 || status=$?
    kill -0 $! 2>/dev/null || break
  done
  if [[ -n $out_of_time ]] && ((status > 128)); then
    scontrol requeue "$SLURM_JOB_ID"
  fi
  exit "$status"
fi
