package round

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/worker"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

// crew is a worker that has been given its plan.
type crew struct {
	process  *worker.Process // nil if it did not start
	uuids    []string
	contexts map[string]worker.Context
	// problem is why it cannot take a task. That task is blamed.
	problem *verdict.Problem
}

// hire starts a worker for tasks, and has it prepare.
func (e *execution) hire(ctx context.Context, tasks []worker.Task) *crew {
	c := &crew{}
	plan := worker.Plan{
		Backend: e.Backend, Node: e.Round.Survey, Diagnose: !e.Periodic,
		Options: probes.Options{Level: e.Level, Seed: e.Seed, DeclaredLink: e.DeclaredLink, HostBytes: e.hostBytes},
	}
	// Each connection adds 12 ms to a context, and two streams run apart only on two.
	connections := "1"
	for _, task := range tasks {
		c.uuids, plan.Probes = append(c.uuids, task.UUIDs()...), append(plan.Probes, task.Probe)
		if probes.Named(task.Probe).Streams || e.Level == verdict.Full {
			connections = "2"
		}
	}
	c.uuids, plan.Probes = slices.Compact(slices.Sorted(slices.Values(c.uuids))), slices.Compact(plan.Probes)
	for _, uuid := range c.uuids {
		gpu := e.Round.Survey.Find(uuid)
		plan.Targets = append(plan.Targets, worker.Target{
			Identity: gpu.Identity, BestLink: e.BestLink(uuid), Light: !e.Free(gpu), UsedBytes: gpu.Occupancy.UsedBytes,
		})
	}
	plan.Env = map[string]string{
		"CUDA_VISIBLE_DEVICES": strings.Join(c.uuids, ","), "CUDA_DEVICE_MAX_CONNECTIONS": connections,
		// A job's environment may ask for these, and they would change what is tested or write to its home.
		"CUDA_LAUNCH_BLOCKING": "0", "CUDA_DEVICE_MAX_COPY_CONNECTIONS": connections, "CUDA_CACHE_DISABLE": "1",
	}
	if c.process = e.spare.Swap(nil); c.process == nil {
		c.process, c.problem = e.start(ctx)
	}
	e.call(ctx, c, worker.Request{Plan: &plan})
	return c
}

func (e *execution) call(ctx context.Context, c *crew, request worker.Request) (reply worker.Reply) {
	if c.problem == nil {
		reply, c.problem = c.process.Call(ctx, e.Timeout, request)
	}
	if c.problem != nil {
		return worker.Reply{Problem: c.problem}
	}
	c.contexts = reply.Contexts
	e.mutex.Lock()
	defer e.mutex.Unlock()
	for uuid, held := range reply.Contexts {
		e.devices[uuid] = held.Info
	}
	return reply
}

// dismiss ends a worker. If it cannot be killed, the GPUs in flight get no other.
func (e *execution) dismiss(ctx context.Context, c *crew, inFlight []string) {
	if c == nil || c.process == nil {
		return
	}
	var extra time.Duration
	if c.problem == nil {
		extra = e.Timeout
	}
	e.stop(ctx, extra, stuckWorker{c.process, inFlight, c.contexts})
	if !c.process.Gone() {
		e.giveUpOn(inFlight, verdict.Problemf(verdict.GPUUnresponsive, "the GPU is held by a worker that cannot be killed"))
	}
}

// work runs tasks in order. When a worker is lost, the task in flight is blamed and a new worker takes the rest.
func (e *execution) work(ctx context.Context, tasks []worker.Task, c *crew, finish func(worker.Task, []verdict.Result)) {
	blocked := func(task worker.Task) bool { return e.obstacle(task.UUIDs()) != nil }
	// A worker that was started early must not keep a GPU that has since hung.
	if c != nil && e.obstacle(c.uuids) != nil {
		e.dismiss(ctx, c, []string{})
		c = nil
	}
	for i, task := range tasks {
		if problem := e.obstacle(task.UUIDs()); problem != nil {
			finish(task, e.results(task, worker.Reply{Problem: problem}))
			continue
		}
		if c == nil {
			c = e.hire(ctx, slices.DeleteFunc(slices.Clone(tasks[i:]), blocked))
		}
		neverReady := c.problem != nil
		reply := e.takeTurn(ctx, c, task)
		finish(task, e.results(task, reply))

		switch hung := c.problem != nil && c.problem.Reason == verdict.Deadline; {
		case reply.Yield != nil:
			e.giveUpOn(c.uuids, reply.Yield)
		case hung && (neverReady || task.PeerUUID == ""):
			e.giveUpOn(c.uuids, verdict.Problemf(verdict.GPUUnresponsive, "the GPU did not answer in %s", task.Probe))
		case reply.ContextEnded && task.PeerUUID == "":
			e.giveUpOn(c.uuids, verdict.Problemf(verdict.GPUUnresponsive, "the GPU faulted in %s", task.Probe))
		case c.problem == nil && !reply.ContextEnded:
			continue
		}
		e.dismiss(ctx, c, task.UUIDs())
		c = nil
	}
	if c != nil {
		e.dismiss(ctx, c, c.uuids)
	}
}

func (e *execution) takeTurn(ctx context.Context, c *crew, task worker.Task) worker.Reply {
	if c.problem == nil {
		leave, err := e.gate.enter(ctx, probes.Named(task.Probe).Timed)
		if err != nil {
			c.problem = verdict.Problemf(verdict.Stopped, "the round was stopped")
			return worker.Reply{Problem: c.problem}
		}
		defer leave()
	}
	if e.Started != nil {
		e.mutex.Lock()
		e.Started(task)
		e.mutex.Unlock()
	}
	return e.call(ctx, c, worker.Request{Task: &task})
}
