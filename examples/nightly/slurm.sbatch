#!/bin/bash
# Submit it once, from the project's folder: sbatch examples/nightly/slurm.sbatch
# To stop it: scancel --name gputrace-nightly
#SBATCH --job-name=gputrace-nightly
#SBATCH --nodes=1
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=8
#SBATCH --gpus=1
#SBATCH --time=04:00:00
#SBATCH --output=gputrace-nightly-%j.log
#SBATCH --mail-type=FAIL
# Neighbours on the node are noise.
#SBATCH --exclusive
set -eu
cd "$SLURM_SUBMIT_DIR"

# The next night is queued first, so that a failure tonight does not end the series.
sbatch --begin="$(date -d tomorrow +%F)T02:30:00" --dependency=singleton examples/nightly/slurm.sbatch

export PATH="$PWD/.venv/bin:$PATH"
gputrace nightly examples/nightly/gpu.toml
