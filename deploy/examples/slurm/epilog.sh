#!/bin/sh
# Slurm Epilog: tests the GPUs that the job had. Slurm drains the node if this
# fails, so it fails only for a faulty GPU, and not when it could not tell.
set -u
export PATH="${PATH:-/usr/bin:/bin}"
export GPU_DATAPATH_STATE_DIR="${GPU_DATAPATH_STATE_DIR:-/var/lib/gpu-datapath-exporter}"
jobs=${GPU_DATAPATH_ALLOCATION_DIR:-/run/gpu-datapath-exporter/jobs}

[ -n "${SLURM_JOB_GPUS:-}" ] || exit 0

# SLURM_JOB_GPUS has the node's own indexes; CUDA's numbering would only get in the way.
unset CUDA_VISIBLE_DEVICES
report=$(gpu-datapath-exporter check --gpus="$SLURM_JOB_GPUS" --wait=10s 2>&1)
code=$?
rm -f "$jobs/$SLURM_JOB_ID"

if [ "$code" -ne 0 ]; then
	echo "$report" >&2
	echo "$report" | logger --tag gpu-datapath-exporter
fi
[ "$code" -ne 1 ]
