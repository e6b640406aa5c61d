// Package cli is the command line.
package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
	"github.com/prometheus/common/version"

	"github.com/gpu-datapath/gpu-datapath-exporter/exporter"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inject"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/report"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

const (
	name = "gpu-datapath-exporter"
	// exitUsage is kong's code for a wrong command line.
	exitUsage = 80
)

// commands is the grammar. Values are taken as text and read by the command
// that runs, since kong would hold a variable such as GPU_DATAPATH_FORMAT to every command's choices.
type commands struct {
	Serve   serveCommand     `cmd:"" default:"withargs" help:"Probe free GPUs on an interval, and serve the results (the default)."`
	Check   checkCommand     `cmd:"" help:"Probe once. Exits 0 if healthy, 1 if faulty, and 2 if it could not tell."`
	Status  statusCommand    `cmd:"" help:"Print the stored verdict or evidence, without touching a GPU."`
	Clear   clearCommand     `cmd:"" help:"Acknowledge a GPU's corruption, or retire a lost card."`
	Version kong.VersionFlag `env:"-" help:"Print the version."`
}

type command interface {
	run(context.Context) (verdict.Exit, error)
}

func newParser(grammar *commands) *kong.Kong {
	return kong.Must(grammar, kong.Name(name), kong.DefaultEnvars("GPU_DATAPATH"),
		kong.Description("Proves that every GPU datapath moves the right bytes, and exports the verdicts to Prometheus."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}), kong.WithHyphenPrefixedParameters(true),
		kong.Vars{
			"version": version.Print(name), "probes": strings.Join(probes.Names(), ", "), "kinds": strings.Join(inject.Kinds, ", "),
			"maxGPUs": fmt.Sprint(sim.MaxGPUs), "maxAge": exporter.MaxStateAge.String(),
		})
}

// Main runs a command line, and returns the exit code.
func Main(args []string) int {
	if build, ok := debug.ReadBuildInfo(); ok {
		version.Version = cmp.Or(version.Version, build.Main.Version)
	}
	parsed, err := newParser(&commands{}).Parse(args)
	if err != nil {
		return refuse(exitUsage, fmt.Errorf("%w (see --help)", err))
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	exit, err := parsed.Selected().Target.Addr().Interface().(command).run(ctx)
	if _, isUsage := errors.AsType[usageError](err); isUsage {
		return refuse(exitUsage, err)
	} else if err != nil {
		return refuse(int(exit), err)
	}
	return int(exit)
}

func refuse(code int, err error) int {
	fmt.Fprintf(os.Stderr, "%s: error: %s\n", name, report.OneLine(err.Error()))
	return code
}
