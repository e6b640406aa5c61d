#!/bin/sh
# Builds a deb and an rpm, with nfpm: build.sh FOLDER [amd64|arm64].
# Another processor than this machine's needs Debian's cross gcc for it.
set -eu
mkdir -p "$1"
out=$(realpath "$1")
cd "$(dirname "$0")"
export GOARCH="${2:-$(go env GOHOSTARCH)}"
case $GOARCH in
"$(go env GOHOSTARCH)") ;;
amd64) export CC=x86_64-linux-gnu-gcc ;;
arm64) export CC=aarch64-linux-gnu-gcc ;;
*) echo "$0: the processor is amd64 or arm64, not $GOARCH" >&2 && exit 2 ;;
esac
export BINARY="$out/gpu-datapath-exporter-$GOARCH"
VERSION=$(../build.sh "$BINARY")
export VERSION
for format in deb rpm; do
	nfpm package --packager "$format" --target "$out"
done
