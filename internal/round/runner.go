// Package round surveys a node and probes its GPUs, through workers. `serve` and `check` both use it.
package round

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/worker"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

// Config is what stays the same from round to round.
type Config struct {
	// Executable is the binary that workers run.
	Executable   string
	Backend      worker.Backend
	Probes       []probes.Probe
	Level        verdict.Level
	Timeout      time.Duration
	DeclaredLink node.Link
	// ProbeBusy probes GPUs that have a job, lightly.
	ProbeBusy bool
	// Periodic is set where nobody asked for this round, which makes it more careful.
	Periodic bool
	// LockLinks keeps other processes' timed transfers away until its result is called.
	LockLinks func(context.Context) (unlock func())
	Log       *slog.Logger
}

// Drill returns the flags that make the rounds a drill, if any do.
func (c Config) Drill() (flags []string) {
	if c.Backend.Simulate > 0 {
		flags = append(flags, fmt.Sprintf("--simulate=%d", c.Backend.Simulate))
	}
	if c.Backend.Inject != nil {
		flags = append(flags, "--inject="+c.Backend.Inject.String())
	}
	return flags
}

// Runner runs surveys and rounds, one at a time.
type Runner struct {
	Config

	mutex sync.Mutex
	stuck []stuckWorker
	// leaving is the last survey's worker. A round need not wait the 8 ms that it takes to exit.
	leaving sync.WaitGroup
	// spare has started beside a check's survey, and has loaded no library yet.
	spare atomic.Pointer[worker.Process]
}

// Wait returns when the workers that surveys started have gone.
func (r *Runner) Wait() {
	if unused := r.spare.Swap(nil); unused != nil {
		unused.Stop(context.Background(), 0)
	}
	r.leaving.Wait()
}

// stuckWorker could not be killed.
type stuckWorker struct {
	process *worker.Process
	// uuids are the GPUs that it was working on; a survey has none.
	uuids    []string
	contexts map[string]worker.Context
}

func (r *Runner) stop(ctx context.Context, extra time.Duration, w stuckWorker) {
	if w.process.Stop(ctx, extra); w.process.Gone() {
		return
	}
	r.Log.Warn("A worker cannot be killed; its GPUs get no other until it ends", "gpus", w.uuids)
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.stuck = append(r.stuck, w)
}

func (r *Runner) stillStuck() []stuckWorker {
	r.mutex.Lock()
	defer r.mutex.Unlock()
	r.stuck = slices.DeleteFunc(r.stuck, func(w stuckWorker) bool { return w.process.Gone() })
	return slices.Clone(r.stuck)
}

func (r *Runner) heldByStuckWorker(uuid string) bool {
	return slices.ContainsFunc(r.stillStuck(), func(w stuckWorker) bool { return slices.Contains(w.uuids, uuid) })
}

// Survey reads the node's GPUs and who uses them.
func (r *Runner) Survey(ctx context.Context) (node.Survey, *verdict.Problem) {
	reply, problem := r.ask(ctx, worker.Request{Survey: &r.Backend})
	if problem != nil {
		return node.Survey{}, problem
	}
	return *reply.Survey, nil
}

// Visible asks CUDA which GPUs CUDA_VISIBLE_DEVICES means, since it numbers them in its own order.
func (r *Runner) Visible(ctx context.Context) ([]string, *verdict.Problem) {
	reply, problem := r.ask(ctx, worker.Request{Visible: &r.Backend})
	return reply.Visible, problem
}

// ask puts a question about the whole node to a new worker.
func (r *Runner) ask(ctx context.Context, request worker.Request) (worker.Reply, *verdict.Problem) {
	r.leaving.Wait()
	if slices.ContainsFunc(r.stillStuck(), func(w stuckWorker) bool { return w.uuids == nil }) {
		return worker.Reply{}, verdict.Problemf(verdict.DriverHung, "an earlier survey of the node is still stuck in the driver")
	}
	process, problem := r.start(ctx)
	if problem != nil {
		return worker.Reply{}, problem
	}
	if !r.Periodic && r.spare.Load() == nil {
		spare, _ := r.start(ctx) // if it fails, so will the round's own start, which says why
		r.spare.Store(spare)
	}
	reply, problem := process.Call(ctx, r.Timeout, request)
	if problem == nil {
		r.leaving.Go(func() { r.stop(ctx, r.Timeout, stuckWorker{process: process}) })
		return reply, reply.Problem
	}
	r.stop(ctx, 0, stuckWorker{process: process})
	if problem.Reason == verdict.Deadline {
		problem = verdict.Problemf(verdict.DriverHung, "the driver did not list its GPUs within %v", r.Timeout)
	}
	return reply, problem
}

func (r *Runner) start(ctx context.Context) (*worker.Process, *verdict.Problem) {
	if ctx.Err() != nil {
		return nil, verdict.Problemf(verdict.Stopped, "the round was stopped")
	}
	process, err := worker.Start(ctx, r.Executable, r.Log)
	if err != nil {
		return nil, verdict.Problemf(verdict.WorkerCrashed, "cannot start a worker: %v", err)
	}
	return process, nil
}
