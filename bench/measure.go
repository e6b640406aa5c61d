package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inventory"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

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
		b.footprint(ctx),
		b.floor(ctx, "floor", 1, 1), b.floor(ctx, "eight workers", 8, 1), b.floor(ctx, "eight contexts", 1, 8), b.pair(ctx),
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
