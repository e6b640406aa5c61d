// Package devicetest runs a test on the simulator, and on a real GPU where there is a free one.
package devicetest

import (
	"errors"
	"sync"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/cuda"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inventory"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
)

// Backend is a node's free GPUs, with the libraries that reach them.
type Backend struct {
	Driver  device.Driver
	Monitor node.Monitor
	GPUs    []node.GPU
}

// Simulated returns a simulated node.
func Simulated(t testing.TB, gpus int, scenario sim.Scenario) Backend {
	simulated := sim.New(gpus, scenario)
	driver, err := simulated.Driver()
	require.NoError(t, err)
	survey, err := simulated.Survey()
	require.NoError(t, err)
	return Backend{driver, simulated, survey.GPUs}
}

var hardware = sync.OnceValues(func() (b Backend, err error) {
	if b.Monitor, err = inventory.Load(nvml.New(), "/sys/bus/pci/devices"); err != nil {
		return b, err
	}
	survey, err := b.Monitor.Survey()
	if err != nil {
		return b, err
	}
	for _, gpu := range survey.GPUs {
		if gpu.Free() && !gpu.MIG {
			b.GPUs = append(b.GPUs, gpu)
		}
	}
	if len(b.GPUs) == 0 {
		return b, errors.New("no GPU is free")
	}
	b.Driver, err = cuda.Load("libgdrapi.so.2")
	return b, err
})

// Each runs a test on both back ends.
func Each(t *testing.T, test func(*testing.T, Backend)) {
	t.Run("sim", func(t *testing.T) { test(t, Simulated(t, 2, sim.Scenario{})) })
	t.Run("cuda", func(t *testing.T) {
		backend, err := hardware()
		if err != nil {
			t.Skip(err)
		}
		test(t, backend)
	})
}

// Open creates a context that lasts as long as the test.
func (b Backend) Open(t testing.TB, gpu int) device.Device {
	dev, err := b.Driver.Open(b.GPUs[gpu].UUID)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, dev.Close()) })
	return dev
}
