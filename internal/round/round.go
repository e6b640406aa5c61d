package round

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/worker"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

// Round is one pass over some tasks.
type Round struct {
	Survey node.Survey
	Tasks  []worker.Task
	Seed   uint64
	// BestLink returns the best PCIe link that a GPU has shown so far.
	BestLink func(uuid string) node.Link
	// Refuse, if set, can keep a task from running.
	Refuse func(worker.Task) *verdict.Problem
	// Started, if set, and Finished are called one at a time. Every task finishes, once.
	Started  func(worker.Task)
	Finished func(worker.Task, []verdict.Result)
}

// execution is a round that is running.
type execution struct {
	*Runner
	Round
	gate      *gate
	hostBytes int

	mutex sync.Mutex // guards what follows, and the round's callbacks
	// unusable GPUs have hung or faulted in this round, or a job has come.
	unusable map[string]*verdict.Problem
	devices  map[string]device.Info
}

// Run runs a round, and returns what CUDA said of the GPUs that it opened. No worker that can be killed is left.
func (r *Runner) Run(ctx context.Context, round Round) map[string]device.Info {
	e := &execution{Runner: r, Round: round, gate: newGate(r.Config), unusable: map[string]*verdict.Problem{}, devices: map[string]device.Info{}}
	own, apart, pairs := e.admit()
	if r.Level == verdict.Full {
		e.hostBytes = spareHostBytes(max(len(own), 1))
	}

	// The pairs' worker loads the driver meanwhile. It has no context until its first task.
	var early *crew
	var starting sync.WaitGroup
	if len(pairs) > 0 {
		starting.Go(func() { early = e.hire(ctx, pairs) })
	}
	e.onEachGPU(ctx, own)
	starting.Wait()
	e.onPairs(ctx, pairs, early)
	e.onEachGPU(ctx, apart)
	return e.devices
}

// admit finishes the tasks that are refused, and sorts the rest by the worker that runs them.
func (e *execution) admit() (own, apart map[string][]worker.Task, pairs []worker.Task) {
	own, apart = map[string][]worker.Task{}, map[string][]worker.Task{}
	for _, task := range e.Round.Tasks {
		problem := e.taskRefusal(task, e.Round.Survey)
		if problem == nil && e.Refuse != nil {
			problem = e.Refuse(task)
		}
		switch {
		case problem != nil:
			e.finish(task, e.results(task, worker.Reply{Problem: problem}))
		case task.PeerUUID != "":
			pairs = append(pairs, task)
		case probes.Named(task.Probe).Apart:
			apart[task.UUID] = append(apart[task.UUID], task)
		default:
			own[task.UUID] = append(own[task.UUID], task)
		}
	}
	return own, apart, pairs
}

func (e *execution) onEachGPU(ctx context.Context, tasksByGPU map[string][]worker.Task) {
	var workers sync.WaitGroup
	for _, tasks := range tasksByGPU {
		workers.Go(func() { e.work(ctx, tasks, nil, e.finish) })
	}
	workers.Wait()
}

// onPairs holds back results with wrong data until all are in, since only all pairs together show which end is at fault.
func (e *execution) onPairs(ctx context.Context, tasks []worker.Task, early *crew) {
	corrupt := map[worker.Task][]verdict.Result{}
	e.work(ctx, tasks, early, func(task worker.Task, results []verdict.Result) {
		if slices.ContainsFunc(results, func(r verdict.Result) bool { return r.Mismatches > 0 }) {
			corrupt[task] = results
		} else {
			e.finish(task, results)
		}
	})
	nameSuspects(slices.Collect(maps.Values(corrupt)))
	for _, task := range tasks {
		if results := corrupt[task]; results != nil {
			e.finish(task, results)
		}
	}
}

func (e *execution) finish(task worker.Task, results []verdict.Result) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	e.Finished(task, results)
}

func (e *execution) giveUpOn(uuids []string, problem *verdict.Problem) {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, uuid := range uuids {
		e.unusable[uuid] = cmp.Or(e.unusable[uuid], problem)
	}
}

func (e *execution) obstacle(uuids []string) *verdict.Problem {
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for _, uuid := range uuids {
		if problem := e.unusable[uuid]; problem != nil {
			return problem
		}
	}
	return nil
}
