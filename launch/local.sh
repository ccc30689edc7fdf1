#!/usr/bin/env bash
# Trains with several processes on this machine, which meet on the loopback address.
#
#   launch/local.sh [--dry-run] [--port=PORT] PROCESSES --config=pin --workdir=runs/a [OVERRIDES]
#
# Each process takes one GPU, or an equal share of the cores. PIN_JAX names the program to run.
set -euo pipefail
# shellcheck source=launch/common.sh
source "$(dirname "$0")/common.sh"

dry_run='' port='' count='' arguments=()
for argument in "$@"; do
  case $argument in
    --dry-run) dry_run=1 ;;
    --port=*) port=${argument#*=} ;;
    -h | --help) usage && exit ;;
    *) if [[ -z $count ]]; then count=$argument; else arguments+=("$argument"); fi ;;
  esac
done
[[ $count =~ ^[1-9][0-9]*$ ]] || fail "give the number of processes first; see --help"
((${#arguments[@]})) || fail "give the arguments of pin-jax train; see --help"

program=${PIN_JAX:-$root/.venv/bin/pin-jax}
[[ -n ${PIN_JAX:-} || -x $program ]] || program=pin-jax
[[ -n $dry_run ]] || command -v "$program" >/dev/null || fail "$program not found; run make install"
free_port='import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'
port=${port:-$(python3 -c "$free_port")}

pids=()
trap 'kill -TERM "${pids[@]}" 2>/dev/null || true' INT TERM
for ((id = 0; id < count; id++)); do
  process=(
    env PIN_JAX_CLUSTER=manual "PIN_JAX_PROCESS_COUNT=$count" "PIN_JAX_PROCESS_ID=$id"
    "JAX_COORDINATOR_ADDRESS=127.0.0.1:$port" "JAX_LOCAL_DEVICE_IDS=$id"
    ${PIN_JAX_MODELS:+"PIN_JAX_MODELS=$PIN_JAX_MODELS"}
    "$program" train "${arguments[@]}"
  )
  if [[ -n $dry_run ]]; then
    quoted "${process[@]}"
  else
    "${process[@]}" &
    pids+=($!)
  fi
done
[[ -z $dry_run ]] || exit 0

status=0
for pid in "${pids[@]}"; do
  # A signal ends the wait, but the process still has a checkpoint to write.
  while :; do
    wait "$pid" && ended=0 || ended=$?
    kill -0 "$pid" 2>/dev/null || break
  done
  ((status)) || status=$ended
done
exit "$status"
