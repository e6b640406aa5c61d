package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/cuda"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inventory"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/round"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/worker"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

// floorArgument makes this binary create a context and exit, which is the least that any CUDA program costs.
const floorArgument = "floor"

// peerTests are nvbandwidth's tests, by the path that each matches.
var peerTests = map[verdict.Path]string{
	verdict.H2D: "host_to_device_memcpy_ce", verdict.D2H: "device_to_host_memcpy_ce",
	verdict.H2DBidir: "host_to_device_bidirectional_memcpy_ce", verdict.D2HBidir: "device_to_host_bidirectional_memcpy_ce",
	verdict.H2DKernel: "host_to_device_memcpy_sm", verdict.D2HKernel: "device_to_host_memcpy_sm",
	verdict.HostRead: "host_device_latency_sm", verdict.D2D: "device_local_copy",
}

type benchmark struct {
	options
	gpu     node.GPU
	sensor  node.Sensor
	samples samples
}

func newBenchmark(o options) (*benchmark, error) {
	monitor, err := inventory.Load(nvml.New(), "/sys/bus/pci/devices")
	if err != nil {
		return nil, err
	}
	survey, err := monitor.Survey()
	if err != nil {
		return nil, err
	}
	free := slices.IndexFunc(survey.GPUs, node.GPU.Free)
	if free < 0 {
		return nil, errors.New("no GPU is free")
	}
	b := &benchmark{options: o, gpu: survey.GPUs[free], samples: samples{}}
	b.sensor, err = monitor.Open(b.gpu.Identity)
	return b, err
}

func (b *benchmark) pass(ctx context.Context) error {
	return errors.Join(
		b.peer(ctx, "peer"), b.check(ctx, "matching", "--probes=host_link,memory"),
		b.peer(ctx, "peer16", "-b", "16"), b.check(ctx, "basic", "--probes=roundtrip,vadd"),
		b.check(ctx, "standard"), b.check(ctx, "bar", "--probes=bar"), b.check(ctx, "full", "--level=full"),
		b.floor(ctx, "floor", 1), b.floor(ctx, "floor8", 8), b.footprint(ctx),
	)
}

// run times a command from start to exit.
func run(command *exec.Cmd) (output []byte, seconds float64, err error) {
	var stderr bytes.Buffer
	command.Stderr = &stderr
	start := time.Now()
	if output, err = command.Output(); err != nil {
		err = fmt.Errorf("%v: %w: %s", command, err, &stderr)
	}
	return output, time.Since(start).Seconds(), err
}

// onOurGPU is a CUDA program that sees only the GPU under test.
func (b *benchmark) onOurGPU(ctx context.Context, path string, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, path, args...)
	command.Env = append(os.Environ(), "CUDA_VISIBLE_DEVICES="+b.gpu.UUID)
	return command
}

func (b *benchmark) peer(ctx context.Context, name string, args ...string) error {
	args = append(args, "-t")
	for _, path := range verdict.Paths {
		if test, matched := peerTests[path]; matched {
			args = append(args, test)
		}
	}
	output, seconds, err := run(b.onOurGPU(ctx, b.Nvbandwidth, args...))
	b.samples.add(name, seconds)
	for line := range strings.Lines(string(output)) {
		var test string
		var value float64
		if _, err := fmt.Sscanf(line, "SUM %s %g", &test, &value); err == nil {
			b.samples.add(name+" "+test, value)
		}
	}
	return err
}

func (b *benchmark) check(ctx context.Context, name string, args ...string) error {
	output, seconds, err := run(exec.CommandContext(ctx, b.Exporter, append([]string{"check", "--format=json", "--gpus=" + b.gpu.UUID}, args...)...))
	if err != nil {
		return err
	}
	b.samples.add(name, seconds)
	var report struct{ Results []verdict.Result }
	if err := json.Unmarshal(output, &report); err != nil {
		return err
	}
	for _, result := range report.Results {
		b.samples.add(name+" time of "+result.Probe, result.DurationSeconds)
		for _, rate := range result.Paths {
			b.samples.add(name+" "+string(rate.Path), rate.BytesPerSecond/1e9)
		}
		for _, latency := range result.Latencies {
			b.samples.add(name+" latency "+string(latency.Path), latency.Seconds*1e9)
		}
		for _, coverage := range result.Coverage {
			b.samples.add(name+" "+coverage.Unit, 100*float64(coverage.Covered)/float64(coverage.Of))
		}
	}
	return nil
}

// floor times processes that start together and only create a context.
func (b *benchmark) floor(ctx context.Context, name string, processes int) error {
	var group errgroup.Group
	start, cpu := time.Now(), childrenCPU()
	for range processes {
		command := b.onOurGPU(ctx, "/proc/self/exe", floorArgument, b.gpu.UUID)
		command.Env = append(command.Env, "CUDA_DEVICE_MAX_CONNECTIONS=1", "CUDA_CACHE_DISABLE=1")
		group.Go(command.Run)
	}
	err := group.Wait()
	b.samples.add(name, time.Since(start).Seconds())
	b.samples.add(name+" cpu", childrenCPU()-cpu)
	return err
}

func openContext(uuid string) {
	driver, err := cuda.Load("")
	if err == nil {
		_, err = driver.Open(uuid)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// footprint runs a survey and a standard round as `serve` does, and watches what they take.
func (b *benchmark) footprint(ctx context.Context) error {
	runner := round.Runner{Config: round.Config{
		Executable: b.Exporter, Backend: worker.Backend{GDRCopyLibrary: "libgdrapi.so.2"}, Level: verdict.Standard, Timeout: time.Minute,
		Probes:    slices.DeleteFunc(slices.Clone(probes.All), func(p probes.Probe) bool { return p.Apart }),
		LockLinks: state.Turns("").LockLinks, Log: slog.Default(),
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
	before := childrenCPU()
	work()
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
