#!/bin/bash
# Runs an experiment on dask.distributed within one Slurm job, with a worker for each task.
#
#     sbatch scripts/dask.sbatch configs/wang-2.yaml -o results
#
# Activate an environment with mlf[cluster] first, and submit from a shared folder. If the nodes
# have no internet, run `mlf fetch` beforehand with MLF_HOME on the shared file system.
# Whoever can reach the scheduler can run code as you: on a network that others share, set up
# dask's TLS.
#SBATCH --job-name=mlf
#SBATCH --ntasks=16
#SBATCH --cpus-per-task=1
#SBATCH --mem-per-cpu=4G
#SBATCH --time=12:00:00
set -euo pipefail

file="$PWD/scheduler-$SLURM_JOB_ID.json"
trap 'kill $(jobs -p) 2>/dev/null || true; rm -f "$file"' EXIT

dask scheduler --scheduler-file "$file" --host "$SLURMD_NODENAME" --port 0 \
    --no-dashboard --dashboard-address 127.0.0.1:0 &
scheduler=$!
until [ -s "$file" ]; do
    kill -0 "$scheduler" # ends the job if the scheduler could not start
    sleep 1
done
address=$(python -c 'import json, sys; print(json.load(sys.stdin)["address"])' <"$file")

# Slurm limits the memory. Dask's own limit would pause a worker, which has nothing to spill.
srun dask worker "$address" --nworkers 1 --nthreads 1 --memory-limit 0 --death-timeout 120 \
    --no-dashboard --dashboard-address 127.0.0.1:0 &
workers=$!

mlf run "$@" --scheduler "$address" &
run=$!
while kill -0 "$run" 2>/dev/null; do
    if ! kill -0 "$workers" 2>/dev/null; then
        echo "dask's workers failed to start, or have all ended" >&2
        exit 1
    fi
    sleep 1
done
wait "$run"
