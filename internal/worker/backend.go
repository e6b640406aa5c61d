package worker

import (
	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/cuda"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inject"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inventory"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
)

// libraries load a back end's two halves, and list the faults to inject into it.
type libraries struct {
	monitor func() (node.Monitor, error)
	driver  func() (device.Driver, error)
	faults  []inject.Spec
}

func (b Backend) libraries() (libraries, error) {
	l := libraries{
		monitor: func() (node.Monitor, error) { return inventory.Load(nvml.New(), "/sys/bus/pci/devices") },
		driver:  func() (device.Driver, error) { return cuda.Load(b.GDRCopyLibrary) },
	}
	if b.Simulate > 0 {
		scenario, err := sim.ReadScenario(b.Scenario)
		if err != nil {
			return l, err
		}
		simulated := sim.New(b.Simulate, scenario)
		l = libraries{func() (node.Monitor, error) { return simulated, nil }, simulated.Driver, scenario.Faults}
	}
	if b.Inject != nil {
		l.faults = append(l.faults, *b.Inject)
	}
	return l, nil
}
