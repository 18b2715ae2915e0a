#!/bin/bash
# Runs an experiment as a Slurm job array on a shared folder. Submit it again to do what is left.
#
#     sbatch scripts/array.sbatch configs/wang-2.yaml -o results
#
# Activate mlf's environment first. If the nodes have no internet, run `mlf fetch` beforehand with
# MLF_HOME on the shared file system. The array may have any size, but must count from 1.
#SBATCH --job-name=mlf
#SBATCH --array=1-8
#SBATCH --cpus-per-task=4
#SBATCH --mem-per-cpu=4G
#SBATCH --time=12:00:00
set -euo pipefail

exec mlf run "$@" --shard "$SLURM_ARRAY_TASK_ID/$SLURM_ARRAY_TASK_MAX"
