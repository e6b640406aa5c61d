package inventory

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"os"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
)

// sensor implements node.Sensor.
type sensor struct {
	monitor     *Monitor
	handle      nvml.Device
	busID       string
	nvLinkRates map[string]float64
}

// Open implements node.Monitor. A search by UUID would attach to every GPU before this one.
func (m *Monitor) Open(gpu node.Identity) (node.Sensor, error) {
	handle, code := m.nvml.DeviceGetHandleByPciBusId(gpu.PCIBusID)
	if code != nvml.SUCCESS {
		return nil, problem("NVML cannot reach "+gpu.PCIBusID, code)
	}
	return &sensor{monitor: m, handle: handle, busID: gpu.PCIBusID}, nil
}

func (s *sensor) Occupancy() node.Occupancy {
	// The first version counts the driver's reserve, half a GiB, as used.
	if !s.monitor.has("nvmlDeviceGetMemoryInfo_v2") {
		return node.Occupancy{Unknown: "this driver cannot tell reserved memory from a job's"}
	}
	memory, code := s.handle.GetMemoryInfo_v2()
	if code != nvml.SUCCESS {
		return node.Occupancy{Unknown: fmt.Sprintf("cannot read memory use: %v", code)}
	}
	occupancy := node.Occupancy{UsedBytes: memory.Used, FreeBytes: memory.Free}
	// The lists only add to what memory shows, so they may be missing.
	compute, _ := s.handle.GetComputeRunningProcesses()
	graphics, _ := s.handle.GetGraphicsRunningProcesses()
	pids := map[uint32]bool{}
	for _, process := range slices.Concat(compute, graphics) {
		pids[process.Pid] = true
		if int(process.Pid) == os.Getpid() && process.UsedGpuMemory != math.MaxUint64 {
			occupancy.OwnBytes = process.UsedGpuMemory
		}
	}
	occupancy.Processes = len(pids)
	return occupancy
}

func (s *sensor) Link() node.Link {
	return link(s.handle.GetCurrPcieLinkGeneration, s.handle.GetCurrPcieLinkWidth)
}

func link(generation, width func() (int, nvml.Return)) node.Link {
	g, generationCode := generation()
	w, widthCode := width()
	if generationCode != nvml.SUCCESS || widthCode != nvml.SUCCESS {
		return node.Link{}
	}
	return node.Link{Generation: g, Width: w}
}

func (s *sensor) Slot() node.Slot {
	if s.field(nvml.FI_DEV_C2C_LINK_COUNT) > 0 {
		return node.Slot{}
	}
	slot := node.Slot{Card: link(s.handle.GetMaxPcieLinkGeneration, s.handle.GetMaxPcieLinkWidth)}
	// A VM's bridges are emulated, and what they claim is made up.
	mode, _ := s.handle.GetVirtualizationMode()
	if mode != nvml.GPU_VIRTUALIZATION_MODE_PASSTHROUGH && mode != nvml.GPU_VIRTUALIZATION_MODE_VGPU {
		slot.Port, slot.Uplink = s.monitor.bus.bridges(s.busID)
	}
	return slot
}

// field reads a 32-bit field, or 0.
func (s *sensor) field(id uint32) uint32 {
	values := []nvml.FieldValue{{FieldId: id}}
	if s.handle.GetFieldValues(values) != nvml.SUCCESS || nvml.Return(values[0].NvmlReturn) != nvml.SUCCESS {
		return 0
	}
	return binary.LittleEndian.Uint32(values[0].Value[:])
}

func (s *sensor) LocalCPUs() []int { return s.monitor.bus.localCPUs(s.busID) }

func (s *sensor) MemoryRate() float64 {
	if !s.monitor.has("nvmlDeviceGetMemoryBusWidth") {
		return 0
	}
	megahertz, clockCode := s.handle.GetMaxClockInfo(nvml.CLOCK_MEM)
	bits, widthCode := s.handle.GetMemoryBusWidth()
	if clockCode != nvml.SUCCESS || widthCode != nvml.SUCCESS {
		return 0
	}
	const transfersPerClock = 2
	return float64(megahertz) * 1e6 * transfersPerClock * float64(bits) / 8
}

func (s *sensor) NVLinkRate(peer node.Identity) float64 {
	// Read once: it takes two calls a link, and each pair asks again.
	if s.nvLinkRates == nil {
		s.nvLinkRates = s.readNVLinks()
	}
	return s.nvLinkRates[anySwitch] + s.nvLinkRates[peer.PCIBusID]
}

// anySwitch stands for the address of a switch, which leads to every peer.
const anySwitch = "switch"

// readNVLinks adds up the active links' rates by the address that they lead to.
func (s *sensor) readNVLinks() map[string]float64 {
	rates := map[string]float64{}
	if !s.monitor.has("nvmlDeviceGetNvLinkRemoteDeviceType") {
		return rates
	}
	rate := float64(cmp.Or(s.field(nvml.FI_DEV_NVLINK_SPEED_MBPS_COMMON), s.field(nvml.FI_DEV_NVLINK_GET_SPEED))) * 1e6
	for link := range int(s.field(nvml.FI_DEV_NVLINK_LINK_COUNT)) {
		if state, code := s.handle.GetNvLinkState(link); code != nvml.SUCCESS || state != nvml.FEATURE_ENABLED {
			continue
		}
		if remote, code := s.handle.GetNvLinkRemoteDeviceType(link); code == nvml.SUCCESS && remote == nvml.NVLINK_DEVICE_TYPE_SWITCH {
			rates[anySwitch] += rate
		} else if pci, code := s.handle.GetNvLinkRemotePciInfo(link); code == nvml.SUCCESS {
			rates[busID(pci)] += rate
		}
	}
	return rates
}

func (s *sensor) Traffic() (node.Traffic, error) {
	var traffic node.Traffic
	for _, direction := range []nvml.PcieUtilCounter{nvml.PCIE_UTIL_TX_BYTES, nvml.PCIE_UTIL_RX_BYTES} {
		kilobytes, code := s.handle.GetPcieThroughput(direction)
		if code != nvml.SUCCESS {
			return traffic, problem("cannot read PCIe throughput", code)
		}
		traffic.PCIeBytesPerSecond += float64(kilobytes) * 1e3
	}
	// With MIG on, utilisation is not reported.
	utilization, code := s.handle.GetUtilizationRates()
	idle := code == nvml.SUCCESS && utilization.Gpu == 0
	traffic.Computing = !idle
	return traffic, nil
}

func (s *sensor) Health() node.Health {
	health := node.Health{
		Link:           s.Link(),
		PCIeReplays:    counter(s.handle.GetPcieReplayCounter()),
		ECCCorrected:   counter(s.handle.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_CORRECTED, nvml.VOLATILE_ECC)),
		ECCUncorrected: counter(s.handle.GetTotalEccErrors(nvml.MEMORY_ERROR_TYPE_UNCORRECTED, nvml.VOLATILE_ECC)),
	}
	if s.monitor.has("nvmlDeviceGetRemappedRows") {
		correctable, uncorrectable, pending, failed, code := s.handle.GetRemappedRows()
		health.RowsCorrectable, health.RowsUncorrectable = counter(correctable, code), counter(uncorrectable, code)
		health.RemapPending, health.RemapFailed = pending, failed
	}
	return health
}

func counter[T int | uint64](value T, code nvml.Return) *uint64 {
	if code != nvml.SUCCESS {
		return nil
	}
	return new(uint64(value))
}
