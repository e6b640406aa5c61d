package worker

import (
	"cmp"
	"context"
	"os"
	"sync"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inject"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

// session is a worker's state between a plan and its last task.
type session struct {
	Plan
	faults  []inject.Spec
	monitor node.Monitor
	driver  device.Driver
	err     error // of loading the libraries
	gpus    map[string]*gpu
	// farFromGPU is set if this process may not run on its GPU's NUMA node.
	farFromGPU bool
	yield      *verdict.Problem
}

// gpu is a target that the session has tried to open.
type gpu struct {
	Target
	err    error
	sensor node.Sensor
	fault  inject.Fault
	device device.Device
	rig    *probes.Rig
	// heldBytes is the memory in use once the rig was ready.
	heldBytes uint64
}

// prepare loads the libraries. Its errors are reported with each task, as that task's.
func (s *session) prepare(ctx context.Context, plan Plan) {
	s.Plan, s.gpus = plan, map[string]*gpu{}
	for name, value := range plan.Env {
		_ = os.Setenv(name, value) // fails only for a name that is not valid
	}
	libraries, err := plan.Backend.libraries()
	if s.err = err; err != nil {
		return
	}
	s.faults = libraries.faults
	var loading sync.WaitGroup
	var monitorErr error
	loading.Go(func() { s.monitor, monitorErr = libraries.monitor() })
	s.driver, err = libraries.driver()
	loading.Wait()
	// Pairs open their GPUs as they need them, so that a hang is blamed on the right pair.
	if s.err = cmp.Or(err, monitorErr); s.err == nil && len(plan.Targets) == 1 && ctx.Err() == nil {
		s.open(plan.Targets[0].UUID)
	}
}

func (s *session) open(uuid string) *gpu {
	if s.gpus[uuid] == nil {
		g := &gpu{}
		for _, target := range s.Targets {
			if target.UUID == uuid {
				g.Target = target
			}
		}
		s.gpus[uuid], g.err = g, s.createRig(g)
	}
	return s.gpus[uuid]
}

func (s *session) createRig(g *gpu) (err error) {
	if g.sensor, err = s.monitor.Open(g.Identity); err != nil {
		return err
	}
	forPairs := len(s.Targets) > 1
	if !forPairs {
		s.farFromGPU = !runOn(g.sensor.LocalCPUs())
	}
	// A job may have come since the survey.
	if s.yield = cmp.Or(s.yield, g.tenant()); s.yield != nil {
		return s.yield
	}
	if g.device, err = s.driver.Open(g.UUID); err != nil {
		return err
	}
	if s.faults != nil {
		g.device = inject.Wrap(g.device, &g.fault)
	}
	var planned []probes.Probe
	for _, name := range s.Probes {
		planned = append(planned, probes.Named(name))
	}
	site := probes.Site{Identity: g.Identity, Sensor: g.sensor, BestLink: g.BestLink, Light: g.Light, Disturbed: s.disturbed}
	if g.rig, err = probes.NewRig(g.device, site, planned, forPairs); err != nil {
		return err
	}
	g.heldBytes = g.sensor.Occupancy().UsedBytes
	return nil
}

func (s *session) contexts() map[string]Context {
	contexts := map[string]Context{}
	for uuid, g := range s.gpus {
		if g.rig != nil {
			contexts[uuid] = Context{g.device.Info(), g.heldBytes - min(g.UsedBytes, g.heldBytes)}
		}
	}
	return contexts
}

func (s *session) run(ctx context.Context, task Task) (Reply, error) {
	rigs, err := s.rigsFor(ctx, task)
	if s.yieldToTenant() {
		return Reply{}, s.yield
	}
	if err != nil {
		return Reply{Health: s.health(task)}, err
	}
	outcome := probes.Named(task.Probe).Run(ctx, s.Options, rigs...)
	reply := Reply{Results: outcome.Results, ContextEnded: outcome.ContextEnded}
	for i := range reply.Results {
		result := &reply.Results[i]
		if s.Diagnose {
			markCPUMapped(result.Faults)
		}
		if result.Status.Exit() != verdict.Healthy && reply.Health == nil {
			reply.Health = s.health(task)
		}
	}
	if !outcome.ContextEnded && s.yieldToTenant() {
		for i := range reply.Results {
			discountTenant(&reply.Results[i], s.yield)
		}
	}
	return reply, nil
}

// rigsFor opens a task's GPUs, and arms the faults that are aimed at them.
func (s *session) rigsFor(ctx context.Context, task Task) (rigs []*probes.Rig, err error) {
	if ctx.Err() != nil {
		return nil, verdict.Problemf(verdict.Stopped, "the worker was asked to stop")
	}
	if s.err != nil {
		return nil, s.err
	}
	for _, uuid := range task.UUIDs() {
		g := s.open(uuid)
		if g.err != nil {
			return nil, g.err
		}
		g.fault = inject.Fault{}
		for _, spec := range s.faults {
			if spec.GPU == g.Index && cmp.Or(spec.Probe, task.Probe) == task.Probe {
				g.fault = spec.Kind.Fault()
			}
		}
		rigs = append(rigs, g.rig)
	}
	return rigs, nil
}
