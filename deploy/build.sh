#!/bin/sh
# Builds the release binary: build.sh OUTPUT. Set GOARCH and CC for another
# processor, and VERSION for another version than the chart's. Prints the version.
set -eu
root=$(dirname "$0")/..
version=${VERSION:-$(sed -n 's/^appVersion: //p' "$root/deploy/helm/gpu-datapath-exporter/Chart.yaml")}
revision=$(git -C "$root" rev-parse --short HEAD 2>/dev/null || true)
stamp=github.com/prometheus/common/version
# go-nvml binds its functions lazily, so never link with -z now.
CGO_ENABLED=1 go build -C "$root" -trimpath -o "$(realpath -m "$1")" \
	-ldflags="-s -w -X $stamp.Version=$version -X $stamp.Revision=$revision" .
echo "$version"
