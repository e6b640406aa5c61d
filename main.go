// Command gpu-datapath-exporter proves that every datapath of a node's GPUs
// moves the right bytes, and exports the verdicts to Prometheus.
package main

import (
	"os"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/cli"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/worker"
)

func main() {
	if len(os.Args) == 2 && os.Args[1] == worker.Argument {
		worker.Main()
		return
	}
	os.Exit(cli.Main(os.Args[1:]))
}
