package exporter

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/allocation"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/round"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/worker"
)

const (
	surveyPeriod = 15 * time.Second
	// firstGap is between the first two surveys, which must agree before the first round.
	firstGap = 500 * time.Millisecond
	// watchPeriod is how often a round looks for the pause file and for checks.
	watchPeriod = 50 * time.Millisecond
	// slowWatchPeriod is for allocations in a round, and for the pause file between rounds.
	slowWatchPeriod = 250 * time.Millisecond
)

// Config is how an Exporter watches its node.
type Config struct {
	Runner      *round.Runner
	Store       *state.Store
	Turns       state.Turns
	Interval    time.Duration
	GPUs        []node.Selector
	ExpectGPUs  int
	PauseFile   string
	Allocations allocation.Sources
}

// Exporter surveys a node, and probes each GPU when it is both due and free.
// One goroutine does all of it, so rounds cannot overlap.
type Exporter struct {
	Config
	published atomic.Pointer[Snapshot]

	// next is the snapshot being built.
	next     Snapshot
	selected []string
	journal  journal
	// done has the tasks that have run since all last became due.
	done map[worker.Task]bool
	// availability is each GPU's at the last survey.
	availability map[string]availability
	driver       driverWatch
}

// New makes an exporter that serves the stored state until its first survey.
func New(config Config) *Exporter {
	e := &Exporter{Config: config, journal: newJournal(config.Runner.Log)}
	e.next = Snapshot{
		Drill: config.Runner.Drill(), Probes: config.Runner.Probes, Interval: config.Interval, ExpectGPUs: config.ExpectGPUs,
		Skips: map[verdict.Subject]verdict.Result{},
	}
	e.selected, _ = node.Select(config.GPUs, config.Store.View().Identities()) // the first survey reports a selector that fits nothing
	e.publish()
	return e
}

// Snapshot returns what the exporter knows now.
func (e *Exporter) Snapshot() *Snapshot { return e.published.Load() }

func (e *Exporter) publish() {
	snapshot := e.next
	snapshot.Skips, snapshot.View = maps.Clone(e.next.Skips), e.Store.View()
	if len(e.GPUs) > 0 {
		snapshot.State = snapshot.Only(e.selected)
	}
	e.journal.state(snapshot.Err)
	e.published.Store(&snapshot)
}

// Run works until ctx ends. It returns an error if only a new container can mend the driver.
func (e *Exporter) Run(ctx context.Context) error {
	period := min(surveyPeriod, e.Interval)
	gap := min(firstGap, period)
	var due time.Time
	for ctx.Err() == nil {
		start := time.Now()
		if !start.Before(due) {
			// Jitter keeps a fleet's rounds from falling together.
			e.done, due = map[worker.Task]bool{}, start.Add(time.Duration(float64(e.Interval)*(0.9+0.2*rand.Float64())))
		}
		e.step(ctx)
		e.Store.Flush()
		e.publish()
		if e.driver.fatal != nil {
			return e.driver.fatal
		}
		wake := start.Add(gap)
		if due.Before(wake) || gap == e.Interval {
			wake = due
		}
		// A round that outlasts the interval still leaves the GPUs a rest.
		e.sleep(ctx, max(time.Until(wake), min(period/4, time.Second)))
		if gap = period; e.next.Paused {
			gap = min(firstGap, period)
		}
	}
	return nil
}

// sleep ends early when the pause file comes or goes.
func (e *Exporter) sleep(ctx context.Context, duration time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, duration)
	defer cancel()
	if e.PauseFile != "" {
		wasPaused := e.next.Paused
		defer cancelWhen(ctx, cancel, slowWatchPeriod, func() bool { return e.paused() != wasPaused })()
	}
	<-ctx.Done()
}

// paused counts a pause file that cannot be looked at as there.
func (e *Exporter) paused() bool {
	if e.PauseFile == "" {
		return false
	}
	_, err := os.Lstat(e.PauseFile)
	return !errors.Is(err, fs.ErrNotExist)
}

// cancelWhen polls a condition until ctx ends. The returned function ends ctx and the polling.
func cancelWhen(ctx context.Context, cancel func(), period time.Duration, condition func() bool) (stop func()) {
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for ticks := time.Tick(period); !condition(); {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
			}
		}
		cancel()
	}()
	return func() {
		cancel()
		<-stopped
	}
}
