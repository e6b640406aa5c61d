package sim

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inject"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// Scenario is how a simulated node differs from a healthy, idle one. Tests
// keep it in a file that each worker reads as it starts.
type Scenario struct {
	// Driver makes surveys fail with this reason.
	Driver     verdict.Reason
	HangSurvey bool
	// InitError is what loading CUDA returns.
	InitError device.Code
	// Hidden GPUs are on the bus, out of sight.
	Hidden int
	// CUDAOrder lists NVML's indexes in CUDA's order.
	CUDAOrder []int
	// Noise is written to descriptors, by number, as CUDA loads; NoiseRepeats more times.
	Noise        map[int]string
	NoiseRepeats int
	// Journal is a file in which workers note their contexts, so that they and tests can see them.
	Journal string
	GPUs    map[int]GPU
	Faults  []inject.Spec
}

// GPU is how one simulated GPU differs.
type GPU struct {
	UUID string
	// A lost GPU keeps its index; those after a removed one move up.
	Lost, Removed bool

	TenantMiB uint64
	// TenantAfter hides the tenant until this process has made that many copies.
	TenantAfter      int
	Processes        int
	OccupancyUnknown bool
	Traffic          node.Traffic

	Mode                          node.Mode
	MPS, MIG, Confidential, IOMMU bool
	PCIePeersOnly, NoPeers        bool
	NVLinks                       int
	LocalCPUs                     []int

	// Link is what it trains to under load.
	Link node.Link
	Slot *node.Slot
	// HostRate scales the host link's bandwidth.
	HostRate float64

	OpenError, CopyError device.Code
	// MapError fails mappings of each kind.
	MapError map[device.Mapper]verdict.Reason
	// ZeroPeerReads makes its kernels read zeros from other GPUs.
	ZeroPeerReads bool
}

// ReadScenario reads a scenario's file. No path is a healthy node.
func ReadScenario(path string) (Scenario, error) {
	var scenario Scenario
	if path == "" {
		return scenario, nil
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return scenario, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&scenario); err != nil {
		return scenario, fmt.Errorf("%s: %w", path, err)
	}
	return scenario, nil
}
