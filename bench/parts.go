package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/cuda"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

// partArgument makes this binary a process that does one part of a round, for the floors and the 8-GPU estimate.
const partArgument = "part"

// pairPart is the part that is no number of contexts.
const pairPart = "pair"

func (b *benchmark) part(ctx context.Context, name string, connections int) *exec.Cmd {
	command := b.onOurGPU(ctx, "/proc/self/exe", partArgument, name)
	command.Env = append(command.Env, fmt.Sprint("CUDA_DEVICE_MAX_CONNECTIONS=", connections), "CUDA_CACHE_DISABLE=1")
	return command
}

// floor times processes that start together and only create contexts, which is the least that any CUDA program costs.
func (b *benchmark) floor(ctx context.Context, name string, processes, contexts int) error {
	var group errgroup.Group
	start, cpu := time.Now(), childrenCPU()
	for range processes {
		group.Go(b.part(ctx, strconv.Itoa(contexts), min(contexts, 2)).Run)
	}
	err := group.Wait()
	b.samples.add(name, time.Since(start).Seconds())
	b.samples.add(name+" cpu", childrenCPU()-cpu)
	return err
}

func (b *benchmark) pair(ctx context.Context) error {
	output, _, err := run(b.part(ctx, pairPart, 2))
	if err != nil {
		return err
	}
	seconds, err := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
	b.samples.add("pair", seconds)
	return err
}

func runPart(name string) error {
	driver, err := cuda.Load("")
	if err != nil {
		return err
	}
	uuids, err := driver.Visible()
	contexts, _ := strconv.Atoi(name)
	var dev device.Device
	for i := 0; i < max(contexts, 1) && err == nil; i++ {
		dev, err = driver.Open(uuids[0])
	}
	if err != nil || name != pairPart {
		return err
	}
	return timePair(dev)
}

// noNVLink is a sensor for timePair.
type noNVLink struct{ node.Sensor }

func (noNVLink) NVLinkRate(node.Identity) float64 { return 0 }

// timePair prints what one direction of peer_copy takes between two streams of
// one context: all but its time on the link. Two contexts would take turns on the GPU.
func timePair(dev device.Device) error {
	site := probes.Site{Sensor: noNVLink{}, Disturbed: func(bool) bool { return false }}
	probe := probes.Named("peer_copy")
	from, fromErr := probes.NewRig(dev, site, []probes.Probe{probe}, true)
	to, toErr := probes.NewRig(dev, site, []probes.Probe{probe}, true)
	if err := errors.Join(fromErr, toErr); err != nil {
		return err
	}
	result := probe.Run(context.Background(), probes.Options{Level: verdict.Standard}, from, to).Results[0]
	if result.Status != verdict.Pass {
		return errors.New(result.Message)
	}
	_, err := fmt.Println(result.DurationSeconds)
	return err
}
