// Package inventory implements node.Monitor with NVML and sysfs.
package inventory

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/NVIDIA/go-nvml/pkg/nvml"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// Monitor is an initialised NVML.
type Monitor struct {
	nvml nvml.Interface
	bus  pciBus
}

// Load initialises NVML. pciDevices is the path of /sys/bus/pci/devices.
func Load(library nvml.Interface, pciDevices string) (*Monitor, error) {
	if code := library.Init(); code != nvml.SUCCESS {
		return nil, problem("cannot start NVML", code)
	}
	return &Monitor{library, pciBus(pciDevices)}, nil
}

var reasons = map[nvml.Return]verdict.Reason{
	nvml.ERROR_LIBRARY_NOT_FOUND:       verdict.NoDriver,
	nvml.ERROR_DRIVER_NOT_LOADED:       verdict.NoDriver,
	nvml.ERROR_LIB_RM_VERSION_MISMATCH: verdict.DriverMismatch,
	nvml.ERROR_NO_PERMISSION:           verdict.PermissionDenied,
	nvml.ERROR_OPERATING_SYSTEM:        verdict.DeviceAccessLost,
	nvml.ERROR_UNKNOWN:                 verdict.DeviceAccessLost,
	nvml.ERROR_GPU_IS_LOST:             verdict.GPULost,
}

func problem(doing string, code nvml.Return) error {
	return verdict.Problemf(cmp.Or(reasons[code], verdict.DriverError), "%s: %v", doing, code)
}

// has reports whether the library has a function. Calling one that it lacks kills the process.
func (m *Monitor) has(function string) bool { return m.nvml.Extensions().LookupSymbol(function) == nil }

// Survey implements node.Monitor.
func (m *Monitor) Survey() (node.Survey, error) {
	count, code := m.nvml.DeviceGetCount()
	if code != nvml.SUCCESS {
		return node.Survey{}, problem("cannot count GPUs", code)
	}
	driverVersion, _ := m.nvml.SystemGetDriverVersion()
	confidential, mps := m.confidential(), mpsDaemonRuns()

	var survey node.Survey
	var sensors []*sensor // nil for a lost GPU
	for index := range count {
		handle, code := m.nvml.DeviceGetHandleByIndex(index)
		if code == nvml.ERROR_NO_PERMISSION {
			continue // another job's, hidden by a cgroup
		}
		gpu, s := node.GPU{}, &sensor{monitor: m, handle: handle}
		if code == nvml.SUCCESS {
			gpu, code = s.describe()
		}
		if code != nvml.SUCCESS {
			gpu, s = node.GPU{Lost: fmt.Sprintf("NVML cannot reach GPU %d: %v", index, code)}, nil
		}
		gpu.Index, gpu.DriverVersion, gpu.Confidential, gpu.MPS = index, driverVersion, confidential, gpu.MPS || mps
		survey.GPUs, sensors = append(survey.GPUs, gpu), append(sensors, s)
	}
	findPeers(survey.GPUs, sensors)
	survey.Hidden = max(count, m.bus.countGPUs(), len(survey.GPUs)) - len(survey.GPUs)
	return survey, nil
}

func (m *Monitor) confidential() bool {
	if !m.has("nvmlSystemGetConfComputeState") {
		return false
	}
	state, code := m.nvml.SystemGetConfComputeState()
	return code == nvml.SUCCESS && state.CcFeature != 0
}

// mpsDaemonRuns reports whether cuInit would join MPS, which serves one user at a time.
func mpsDaemonRuns() bool {
	_, err := os.Stat(filepath.Join(cmp.Or(os.Getenv("CUDA_MPS_PIPE_DIRECTORY"), "/tmp/nvidia-mps"), "control"))
	return err == nil
}

func (s *sensor) describe() (gpu node.GPU, code nvml.Return) {
	if gpu.UUID, code = s.handle.GetUUID(); code != nvml.SUCCESS {
		return gpu, code
	}
	pci, code := s.handle.GetPciInfo()
	if code != nvml.SUCCESS {
		return gpu, code
	}
	// The UUID and address are cached; this is the first call that asks the card.
	memory, code := s.handle.GetMemoryInfo()
	if code == nvml.ERROR_GPU_IS_LOST || code == nvml.ERROR_RESET_REQUIRED {
		return gpu, code
	}
	s.busID = busID(pci)
	gpu.PCIBusID, gpu.MemoryBytes = s.busID, memory.Total
	gpu.Model, _ = s.handle.GetName()
	gpu.Serial, _ = s.handle.GetSerial()
	gpu.VBIOS, _ = s.handle.GetVbiosVersion()
	gpu.Minor, _ = s.handle.GetMinorNumber()
	major, minor, _ := s.handle.GetCudaComputeCapability()
	gpu.Capability = fmt.Sprintf("%d.%d", major, minor)
	if s.monitor.has("nvmlDeviceGetModuleId") {
		if id, code := s.handle.GetModuleId(); code == nvml.SUCCESS {
			gpu.ModuleID = strconv.Itoa(id)
		}
	}
	if s.monitor.has("nvmlDeviceGetMigMode") {
		current, _, code := s.handle.GetMigMode()
		gpu.MIG = code == nvml.SUCCESS && current == nvml.DEVICE_MIG_ENABLE
	}
	if s.monitor.has("nvmlDeviceGetMPSComputeRunningProcesses") {
		clients, _ := s.handle.GetMPSComputeRunningProcesses()
		gpu.MPS = len(clients) > 0
	}
	gpu.Occupancy, gpu.IOMMU = s.Occupancy(), s.monitor.bus.translated(s.busID)
	switch mode, code := s.handle.GetComputeMode(); {
	case code != nvml.SUCCESS:
		gpu.Occupancy.Unknown = fmt.Sprintf("cannot read the compute mode: %v", code)
	case mode == nvml.COMPUTEMODE_PROHIBITED:
		gpu.Mode = node.Prohibited
	case mode != nvml.COMPUTEMODE_DEFAULT:
		gpu.Mode = node.Exclusive
	}
	return gpu, nvml.SUCCESS
}

// busID spells an address as nvidia-smi and dcgm-exporter do.
func busID(pci nvml.PciInfo) string {
	id := make([]byte, 0, len(pci.BusId))
	for _, c := range pci.BusId {
		if c == 0 {
			break
		}
		id = append(id, byte(c))
	}
	return string(id)
}

func findPeers(gpus []node.GPU, sensors []*sensor) {
	for i, from := range sensors {
		for j, to := range sensors[:i] {
			if from == nil || to == nil {
				continue
			}
			supports := func(capability nvml.GpuP2PCapsIndex) bool {
				status, code := from.handle.GetP2PStatus(to.handle, capability)
				return code == nvml.SUCCESS && status == nvml.P2P_STATUS_OK
			}
			a, b := &gpus[i], &gpus[j]
			switch {
			case !supports(nvml.P2P_CAPS_INDEX_READ):
			case supports(nvml.P2P_CAPS_INDEX_NVLINK):
				a.NVLinkPeers, b.NVLinkPeers = append(a.NVLinkPeers, b.UUID), append(b.NVLinkPeers, a.UUID)
			default:
				a.PCIePeers, b.PCIePeers = append(a.PCIePeers, b.UUID), append(b.PCIePeers, a.UUID)
			}
		}
	}
}
