package cli

import (
	"cmp"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/promslog"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inject"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/round"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/worker"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

const (
	minTimeout, maxTimeout = 100 * time.Millisecond, time.Hour
	maxExpectedGPUs        = 64
	defaultGDRCopyLibrary  = "libgdrapi.so.2"
)

var defaultTimeouts = map[verdict.Level]time.Duration{verdict.Standard: 30 * time.Second, verdict.Full: 5 * time.Minute}

// probingFlags are those of both `serve` and `check`.
type probingFlags struct {
	Probes         []string `placeholder:"NAME" help:"Probes to run: ${probes}. Default: all, with bar only at the full level."`
	GPUs           []string `name:"gpus" placeholder:"INDEX|UUID|PCI" help:"GPUs to probe. Default: all."`
	Busy           string   `placeholder:"skip|probe" help:"Skip a GPU that has a job (the default), or probe its integrity with small buffers."`
	ExpectGPUs     string   `name:"expect-gpus" placeholder:"N" help:"How many GPUs must answer."`
	Timeout        string   `placeholder:"DURATION" help:"Deadline of one probe, from 100ms to 1h. Default: 30s, or 5m at the full level."`
	PCIeLink       string   `name:"pcie-link" placeholder:"gen4x16" help:"What the slots are built to do, where that cannot be seen."`
	GDRCopyLibrary string   `name:"gdrcopy.library" placeholder:"PATH" help:"Where libgdrapi is. Default: libgdrapi.so.2 on the library path."`
	StateDir       string   `placeholder:"PATH" help:"Folder that keeps verdicts and evidence, shared by serve and check. Default: memory only."`
	Simulate       string   `placeholder:"N" help:"Drill: use N simulated GPUs, up to ${maxGPUs}."`
	Scenario       string   `name:"simulate.scenario" hidden:""`
	Inject         string   `placeholder:"KIND[:GPU]" help:"Drill: break one GPU's transfers in software (default GPU 0): ${kinds}."`
	LogLevel       string   `name:"log.level" placeholder:"info|debug|warn|error" help:"Least severity to log."`
	LogFormat      string   `name:"log.format" placeholder:"logfmt|json" help:"Format of the log."`
}

// probing is what the flags come to.
type probing struct {
	runner     *round.Runner
	gpus       []node.Selector
	expectGPUs int
	// named is set if the probes were chosen with --probes.
	named    bool
	stateDir string
	turns    state.Turns
}

func (f probingFlags) read(v *values, level verdict.Level) probing {
	config := round.Config{
		// The running binary, even once an upgrade has replaced its file.
		Executable: "/proc/self/exe",
		Backend:    f.backend(v), Probes: f.probes(v, level), Level: level, Log: f.logger(v),
		Timeout:   v.duration("timeout", f.Timeout, defaultTimeouts[level], minTimeout, maxTimeout),
		ProbeBusy: v.choice("busy", f.Busy, "skip", "probe") == "probe",
	}
	if text := normal(f.PCIeLink); text != "" {
		var err error
		if config.DeclaredLink, err = node.ParseLink(text); err != nil {
			v.refuse("pcie-link", f.PCIeLink, "%v", err)
		}
	}
	stateDir := strings.TrimSpace(f.StateDir)
	// A drill on real GPUs keeps its results apart, and still takes turns with real rounds.
	turns := state.Turns(state.Folder(stateDir, config.Backend.Simulate > 0))
	config.LockLinks = turns.LockLinks
	return probing{
		runner: &round.Runner{Config: config}, gpus: v.selectors(f.GPUs), named: len(items(f.Probes)) > 0,
		expectGPUs: int(v.number("expect-gpus", f.ExpectGPUs, maxExpectedGPUs)),
		stateDir:   state.Folder(stateDir, config.Drill() != nil), turns: turns,
	}
}

func (f probingFlags) backend(v *values) worker.Backend {
	backend := worker.Backend{
		Simulate: int(v.number("simulate", f.Simulate, sim.MaxGPUs)), Scenario: f.Scenario,
		GDRCopyLibrary: cmp.Or(strings.TrimSpace(f.GDRCopyLibrary), defaultGDRCopyLibrary),
	}
	if text := normal(f.Inject); text != "" {
		spec, err := inject.Parse(text)
		if backend.Inject = &spec; err != nil {
			v.refuse("inject", f.Inject, "%v", err)
		} else if backend.Simulate > 0 && spec.GPU >= backend.Simulate {
			v.refuse("inject", f.Inject, "the simulated GPUs are 0 to %d", backend.Simulate-1)
		}
	}
	return backend
}

func (f probingFlags) probes(v *values, level verdict.Level) []probes.Probe {
	var named []string
	for _, item := range items(f.Probes) {
		named = append(named, v.choice("probes", item, probes.Names()...))
	}
	if named == nil {
		return probes.Default(level)
	}
	return slices.DeleteFunc(slices.Clone(probes.All), func(p probes.Probe) bool { return !slices.Contains(named, p.Name) })
}

func (f probingFlags) logger(v *values) *slog.Logger {
	config := promslog.Config{Level: promslog.NewLevel(), Format: promslog.NewFormat()}
	// Both take all the choices below.
	_ = config.Level.Set(v.choice("log.level", f.LogLevel, "info", "debug", "warn", "error"))
	_ = config.Format.Set(v.choice("log.format", f.LogFormat, "logfmt", "json"))
	return promslog.New(&config)
}
