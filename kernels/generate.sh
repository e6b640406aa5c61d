#!/bin/sh
# Compiles kernels.cu into the folder given (default: compiled). Needs clang-19
# from Debian, and ptxas 12.9 from conda-forge's cuda-nvcc-tools.
set -eu
cd "$(dirname "$0")"
out=${1:-compiled}
mkdir -p "$out"
clang-19 -x cuda -std=c++17 --cuda-device-only -nocudainc -nocudalib --cuda-gpu-arch=sm_70 \
	--cuda-feature=+ptx63 -fno-ident -O2 -Wall -Wextra -Werror -Wno-unknown-cuda-version \
	-S kernels.cu -o "$out/kernels.ptx"
for arch in 70 80 90 100 120; do
	ptxas --warning-as-error --warn-on-local-memory-usage --warn-on-spills \
		--gpu-name="sm_$arch" "$out/kernels.ptx" -o "$out/sm_$arch.cubin"
done
