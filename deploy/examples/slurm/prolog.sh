#!/bin/sh
# Slurm Prolog, with PrologFlags=Alloc: keeps `serve` off the job's GPUs until the epilog.
set -u
export PATH="${PATH:-/usr/bin:/bin}"
jobs=${GPU_DATAPATH_ALLOCATION_DIR:-/run/gpu-datapath-exporter/jobs}

if [ -n "${SLURM_JOB_GPUS:-}" ]; then
	umask 022
	mkdir -p "$jobs" && echo "$SLURM_JOB_GPUS" >"$jobs/$SLURM_JOB_ID"
fi
# Any other code would drain the node.
exit 0
