// Package check runs one round on request.
package check

import (
	"context"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/round"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/worker"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

// busyPoll is the least time between two looks at a busy GPU.
const busyPoll = 50 * time.Millisecond

// Check is a round that somebody has asked for.
type Check struct {
	Runner *round.Runner
	Store  *state.Store
	Turns  state.Turns
	GPUs   []node.Selector
	// Required is set if the probes were named, which makes a skip an unknown.
	Required   bool
	ExpectGPUs int
	Seed       uint64
	Wait       time.Duration
	// Progress is told of each task as it starts, with the number of those that have finished.
	Progress func(task worker.Task, gpu node.GPU, finished, total int)
}

// run is a check under way.
type run struct {
	Check
	deadline time.Time
	// visible is nil unless CUDA_VISIBLE_DEVICES is set.
	visible *[]string
	survey  node.Survey
	gpus    []node.GPU
	results map[worker.Task][]verdict.Result
	devices map[string]device.Info
}

// Run runs the check.
func (c Check) Run(ctx context.Context) Outcome {
	defer c.Turns.AnnounceCheck(ctx)()
	r := &run{Check: c, deadline: time.Now().Add(c.Wait), results: map[worker.Task][]verdict.Result{}, devices: map[string]device.Info{}}
	problem := r.probe(ctx)
	c.Store.Flush()
	c.Runner.Wait()

	outcome := Outcome{
		Drill: c.Runner.Drill(), Survey: r.survey, ExpectGPUs: c.ExpectGPUs, GPUs: r.gpus, Devices: r.devices, Problem: problem, State: c.Store.View(),
		Results: slices.Concat(slices.Collect(maps.Values(r.results))...),
	}
	slices.SortFunc(outcome.Results, probes.CompareResults)
	outcome.judge(c.Required)
	if spec := c.Runner.Backend.Inject; spec != nil && r.gpus != nil && !slices.ContainsFunc(r.gpus, func(gpu node.GPU) bool { return gpu.Index == spec.GPU }) {
		outcome.note(verdict.Healthy, "--inject aims at GPU %d, which is not in this check, so nothing was broken.", spec.GPU)
	}
	return outcome
}

// probe waits for busy GPUs, and tries again what another process cut short, for as long as it may wait.
func (r *run) probe(ctx context.Context) *verdict.Problem {
	for {
		if problem := r.look(ctx); problem != nil {
			return problem
		}
		tasks := slices.DeleteFunc(r.Runner.Tasks(r.gpus), func(task worker.Task) bool { return r.results[task] != nil && !r.cutShort(task) })
		if slices.ContainsFunc(r.gpus, r.mayComeFree) && r.pause(ctx) {
			continue
		}
		r.round(ctx, tasks)
		if !slices.ContainsFunc(tasks, r.cutShort) || !r.pause(ctx) {
			return nil
		}
	}
}

func (r *run) cutShort(task worker.Task) bool { return r.results[task][0].Reason == verdict.Busy }

func (r *run) mayComeFree(gpu node.GPU) bool {
	refusal := r.Runner.Refusal(gpu)
	return !r.Runner.Free(gpu) && (refusal == nil || refusal.Reason == verdict.Busy)
}

// pause reports whether there was time left to wait. Its length varies, so that two checks fall out of step.
func (r *run) pause(ctx context.Context) bool {
	left := time.Until(r.deadline)
	if left <= 0 {
		return false
	}
	select {
	case <-ctx.Done():
		return false
	case <-time.After(min(busyPoll+rand.N(2*busyPoll), left)):
		return true
	}
}

// look surveys the node, and selects the GPUs to probe.
func (r *run) look(ctx context.Context) *verdict.Problem {
	survey, problem := r.Runner.Survey(ctx)
	if problem != nil {
		return problem
	}
	r.survey = r.Store.Observe(survey)
	gpus, err := r.survey.Select(r.GPUs)
	if err != nil {
		return verdict.Problemf(verdict.NoGPU, "%v", err)
	}
	if list, set := os.LookupEnv("CUDA_VISIBLE_DEVICES"); set {
		if r.visible == nil {
			visible, problem := r.Runner.Visible(ctx)
			if problem != nil {
				return problem
			}
			r.visible = &visible
		}
		hidden := func(gpu node.GPU) bool { return !slices.Contains(*r.visible, gpu.UUID) }
		if i := slices.IndexFunc(gpus, hidden); i >= 0 && len(r.GPUs) > 0 && gpus[i].Lost == "" {
			return verdict.Problemf(verdict.NoGPU, "--gpus names GPU %d, which CUDA_VISIBLE_DEVICES=%q hides", gpus[i].Index, list)
		}
		if len(r.GPUs) == 0 {
			gpus = slices.DeleteFunc(gpus, hidden)
		}
	}
	if r.gpus = gpus; len(gpus) == 0 {
		return verdict.Problemf(verdict.NoGPU, "none of the node's %d GPUs is visible", len(survey.GPUs)+survey.Hidden)
	}
	return nil
}

func (r *run) round(ctx context.Context, tasks []worker.Task) {
	finished := 0
	maps.Copy(r.devices, r.Runner.Run(ctx, round.Round{
		Survey: r.survey, Tasks: tasks, Seed: r.Seed, BestLink: r.Store.View().BestLink,
		Started: func(task worker.Task) { r.Progress(task, r.survey.Find(task.UUID), finished, len(tasks)) },
		Finished: func(task worker.Task, results []verdict.Result) {
			for i := range results {
				r.Store.Record(&results[i])
			}
			r.results[task] = results
			finished++
		},
	}))
}
