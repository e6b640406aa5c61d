package main

import (
	"context"
	"log/slog"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/round"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/worker"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

// footprint runs a survey and a standard round as `serve` does, and watches what they take.
func (b *benchmark) footprint(ctx context.Context) error {
	runner := round.Runner{Config: round.Config{
		Executable: b.Exporter, Backend: worker.Backend{GDRCopyLibrary: "libgdrapi.so.2"}, Level: verdict.Standard, Timeout: time.Minute,
		Probes:   probes.Default(verdict.Standard),
		Periodic: true, LockLinks: state.Turns("").LockLinks, Log: slog.Default(),
	}}
	var survey node.Survey
	var problem *verdict.Problem
	if b.watch("survey", func() { survey, problem = runner.Survey(ctx); runner.Wait() }); problem != nil {
		return problem
	}
	b.watch("round", func() {
		runner.Run(ctx, round.Round{
			Survey: survey, Tasks: runner.Tasks([]node.GPU{b.gpu}), BestLink: func(string) node.Link { return node.Link{} },
			Finished: func(worker.Task, []verdict.Result) {},
		})
	})
	return nil
}

// watch records the CPU time of the processes that work starts, and the peaks of their memory and the GPU's.
func (b *benchmark) watch(name string, work func()) {
	var gpuBytes, residentBytes uint64
	var watching sync.WaitGroup
	ctx, stop := context.WithCancel(context.Background())
	watching.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
			gpuBytes, residentBytes = max(gpuBytes, b.sensor.Occupancy().UsedBytes), max(residentBytes, childrenPeakResident())
		}
	})
	start, before := time.Now(), childrenCPU()
	work()
	b.samples.add(name, time.Since(start).Seconds())
	stop()
	watching.Wait()
	b.samples.add(name+" cpu", childrenCPU()-before)
	b.samples.add(name+" gpu memory", float64(gpuBytes)/(1<<20))
	b.samples.add(name+" rss", float64(residentBytes)/(1<<20))
}

func childrenCPU() float64 {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_CHILDREN, &usage)
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
}

// childrenPeakResident skips processes that end while it looks.
func childrenPeakResident() (peak uint64) {
	processes, _ := procfs.AllProcs()
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil && stat.PPID == os.Getpid() {
			status, _ := process.NewStatus()
			peak = max(peak, status.VmHWM)
		}
	}
	return peak
}
