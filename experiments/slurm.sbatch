#!/usr/bin/env bash
# Trains on 16 GPUs, in as many jobs as it takes. It has not been run on Slurm: see docs/pods.md.
#
#   sbatch experiments/slurm.sbatch --config NAME --workdir RUN [section.key=value ...]
#
# Under Slurm, JAX gives each task one GPU, so ask for as many tasks as GPUs.
#SBATCH --job-name=jaxcap
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=8
#SBATCH --gpus-per-node=8
#SBATCH --cpus-per-task=4
#SBATCH --mem=128G
#SBATCH --time=12:00:00
#SBATCH --signal=B:USR1@300
#SBATCH --requeue
#SBATCH --open-mode=append
set -uo pipefail

# The default cache is in the home folder, which is too slow if it is a network disk.
export JAXCAP_CACHE=${NODE_CACHE:-/tmp/jaxcap-$(id -un)}

# Shortly before the time limit, ask the tasks to save. This signal spares the batch script.
out_of_time=false
trap 'out_of_time=true; scancel --signal=TERM "$SLURM_JOB_ID"' USR1

# A task that has exited must not cut short the one that is writing the checkpoint.
srun --kill-on-bad-exit=0 --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    python -m jaxcap.train --distributed "$@" &
step=$!

# Bash runs a trap only while it waits, and the trap ends that wait.
wait "$step"
status=$?
if $out_of_time; then
    wait "$step"
    status=$?
    [ "$status" -eq 0 ] || scontrol requeue "$SLURM_JOB_ID"
fi
exit "$status"
