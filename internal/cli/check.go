package cli

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/check"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/report"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/worker"
)

const defaultWait, maxWait = 2 * time.Second, time.Hour

type checkCommand struct {
	Level   string       `placeholder:"standard|full" help:"The full level covers all free memory and every copy size; it is for drained GPUs."`
	Seed    string       `placeholder:"N" help:"Replay the data of an earlier run. Default: random."`
	Format  string       `placeholder:"table|json|lines|prometheus" help:"How to print the results."`
	Wait    string       `placeholder:"2s" help:"How long to wait for a busy GPU, up to 1h."`
	Probing probingFlags `embed:""`
}

func (c *checkCommand) run(ctx context.Context) (verdict.Exit, error) {
	var v values
	p := c.Probing.read(&v, verdict.Level(v.choice("level", c.Level, string(verdict.Standard), string(verdict.Full))))
	format := report.Format(v.choice("format", c.Format, string(report.Table), string(report.JSON), string(report.Lines), string(report.Prometheus)))
	once := check.Check{
		Runner: p.runner, Turns: p.turns, GPUs: p.gpus, Required: p.named, ExpectGPUs: p.expectGPUs,
		Seed: rand.Uint64(), Wait: v.duration("wait", c.Wait, defaultWait, 0, maxWait),
	}
	if normal(c.Seed) != "" {
		once.Seed = v.number("seed", c.Seed, math.MaxUint64)
	}
	if v.err != nil {
		return verdict.Unknown, v.err
	}

	onTerminal := term.IsTerminal(int(os.Stderr.Fd()))
	overwrite := func(line string) {
		if onTerminal {
			fmt.Fprint(os.Stderr, "\r\x1b[K", line)
		}
	}
	once.Progress = func(task worker.Task, gpu node.GPU, finished, total int) {
		overwrite(fmt.Sprintf("[%d/%d] %s on GPU %d", finished, total, task.Probe, gpu.Index))
	}
	once.Store = state.Open(p.stateDir)
	outcome := once.Run(ctx)
	overwrite("")
	if err := report.Write(os.Stdout, os.Stderr, format, outcome); err != nil {
		return outcome.Exit.Worse(verdict.Unknown), fmt.Errorf("cannot print the results: %w", err)
	}
	return outcome.Exit, nil
}
