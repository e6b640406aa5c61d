package inventory

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/NVIDIA/go-nvml/pkg/nvml/mock"
	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
)

const ok, unsupported = nvml.SUCCESS, nvml.ERROR_NOT_SUPPORTED

func returns[T any](value T, code nvml.Return) func() (T, nvml.Return) {
	return func() (T, nvml.Return) { return value, code }
}

func address(slot int) (pci nvml.PciInfo) {
	for i, c := range fmt.Sprintf("00000000:%02X:00.0", 0x1a+slot) {
		pci.BusId[i] = int8(c)
	}
	return pci
}

// oldCard has only the functions that every driver has. A mock panics on any other, as the library would crash.
func oldCard(slot int) *mock.Device {
	return &mock.Device{
		GetUUIDFunc: returns(fmt.Sprint("GPU-", slot), ok), GetPciInfoFunc: returns(address(slot), ok),
		GetMemoryInfoFunc: returns(nvml.Memory{Total: 80 << 30, Used: 480 << 20}, ok),
		GetNameFunc:       returns("H100", ok), GetSerialFunc: returns("", unsupported), GetVbiosVersionFunc: returns("96.00", ok),
		GetMinorNumberFunc: returns(slot, ok), GetComputeModeFunc: returns(nvml.COMPUTEMODE_DEFAULT, ok),
		GetCudaComputeCapabilityFunc: func() (int, int, nvml.Return) { return 9, 0, ok },
		GetP2PStatusFunc: func(nvml.Device, nvml.GpuP2PCapsIndex) (nvml.GpuP2PStatus, nvml.Return) {
			return nvml.P2P_STATUS_OK, ok
		},
	}
}

func card(slot int, fields map[uint32]uint32) *mock.Device {
	d := oldCard(slot)
	d.GetMemoryInfo_v2Func, d.GetModuleIdFunc = returns(nvml.Memory_v2{Free: 79 << 30}, ok), returns(slot+1, ok)
	d.GetMigModeFunc = func() (int, int, nvml.Return) { return nvml.DEVICE_MIG_DISABLE, nvml.DEVICE_MIG_ENABLE, ok }
	none := returns([]nvml.ProcessInfo(nil), ok)
	d.GetComputeRunningProcessesFunc, d.GetGraphicsRunningProcessesFunc, d.GetMPSComputeRunningProcessesFunc = none, none, none
	d.GetMaxPcieLinkGenerationFunc, d.GetMaxPcieLinkWidthFunc = returns(5, ok), returns(16, ok)
	d.GetVirtualizationModeFunc = returns(nvml.GPU_VIRTUALIZATION_MODE_NONE, ok)
	d.GetFieldValuesFunc = func(values []nvml.FieldValue) nvml.Return {
		binary.LittleEndian.PutUint32(values[0].Value[:], fields[values[0].FieldId])
		return ok
	}
	return d
}

// machine has a card, or the error that its index gives, in each slot.
func machine(t *testing.T, sysfs string, newDriver bool, slots ...any) *Monitor {
	monitor, err := Load(&mock.Interface{
		InitFunc: func() nvml.Return { return ok }, DeviceGetCountFunc: returns(len(slots), ok),
		SystemGetDriverVersionFunc: returns("580", ok), SystemGetConfComputeStateFunc: returns(nvml.ConfComputeSystemState{}, ok),
		ExtensionsFunc: func() nvml.ExtendedInterface {
			return &mock.ExtendedInterface{LookupSymbolFunc: func(string) error {
				if newDriver {
					return nil
				}
				return errors.ErrUnsupported
			}}
		},
		DeviceGetHandleByIndexFunc: func(i int) (nvml.Device, nvml.Return) {
			if code, failed := slots[i].(nvml.Return); failed {
				return nil, code
			}
			return slots[i].(nvml.Device), ok
		},
		DeviceGetHandleByPciBusIdFunc: func(string) (nvml.Device, nvml.Return) { return slots[0].(nvml.Device), ok },
	}, sysfs)
	require.NoError(t, err)
	return monitor
}

func survey(t *testing.T, monitor *Monitor) node.Survey {
	found, err := monitor.Survey()
	require.NoError(t, err)
	return found
}

func firstSensor(t *testing.T, monitor *Monitor) node.Sensor {
	sensor, err := monitor.Open(survey(t, monitor).GPUs[0].Identity)
	require.NoError(t, err)
	return sensor
}

func TestSurvey(t *testing.T) {
	otherNamespace, fallen, exclusive := card(1, nil), card(3, nil), card(5, nil)
	otherNamespace.GetMemoryInfo_v2Func = returns(nvml.Memory_v2{Used: 620 << 20}, ok)
	fallen.GetMemoryInfoFunc = returns(nvml.Memory{}, nvml.ERROR_GPU_IS_LOST)
	exclusive.GetComputeModeFunc = returns(nvml.COMPUTEMODE_EXCLUSIVE_PROCESS, ok)
	exclusive.GetP2PStatusFunc = func(_ nvml.Device, capability nvml.GpuP2PCapsIndex) (nvml.GpuP2PStatus, nvml.Return) {
		if capability == nvml.P2P_CAPS_INDEX_NVLINK {
			return nvml.P2P_STATUS_NOT_SUPPORTED, ok
		}
		return nvml.P2P_STATUS_OK, ok
	}
	found := survey(t, machine(t, t.TempDir(), true, card(0, nil), otherNamespace, nvml.ERROR_UNKNOWN, fallen, nvml.ERROR_NO_PERMISSION, exclusive))

	require.Equal(t, node.GPU{
		Identity:   node.Identity{UUID: "GPU-0", PCIBusID: "00000000:1A:00.0", Model: "H100", ModuleID: "1", VBIOS: "96.00", DriverVersion: "580"},
		Capability: "9.0", MemoryBytes: 80 << 30, Occupancy: node.Occupancy{FreeBytes: 79 << 30},
		NVLinkPeers: []string{"GPU-1"}, PCIePeers: []string{"GPU-5"},
	}, found.GPUs[0])
	require.False(t, found.GPUs[1].Free())
	require.Contains(t, found.GPUs[2].Lost, "GPU 2")
	require.Contains(t, found.GPUs[3].Lost, "GPU 3")
	require.Equal(t, node.Exclusive, found.Find("GPU-5").Mode)
	require.Equal(t, 5, found.Find("GPU-5").Index)
	require.Equal(t, 1, found.Hidden)
}

func TestAnOldDriverIsNotAskedWhatItLacks(t *testing.T) {
	monitor := machine(t, t.TempDir(), false, oldCard(0))
	require.NotEmpty(t, survey(t, monitor).GPUs[0].Occupancy.Unknown)
	require.Zero(t, firstSensor(t, monitor).MemoryRate()+firstSensor(t, monitor).NVLinkRate(node.Identity{}))
}

func TestAnMPSDaemonCountsWithoutClients(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("CUDA_MPS_PIPE_DIRECTORY", dir)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "control"), nil, 0o600))
	require.True(t, survey(t, machine(t, dir, true, card(0, nil))).GPUs[0].MPS)
}

func TestSysfs(t *testing.T) {
	root := t.TempDir()
	const rootPort, port = "pci0000:17/0000:17:01.0", "pci0000:17/0000:17:01.0/0000:18:00.0"
	for device, attributes := range map[string]map[string]string{
		rootPort:               {"max_link_speed": "16.0 GT/s PCIe", "max_link_width": "16"},
		port:                   {"max_link_speed": "32.0 GT/s PCIe", "max_link_width": "8"},
		port + "/0000:1a:00.0": {"vendor": "0x10de", "class": "0x030200", "local_cpulist": "0-1,48", "iommu_group/type": "DMA-FQ"},
		port + "/0000:1b:00.0": {"vendor": "0x10de", "class": "0x030000"},
		port + "/0000:1c:00.0": {"vendor": "0x10de", "class": "0x068000"}, // an NVSwitch
	} {
		for name, value := range attributes {
			path := filepath.Join(root, device, name)
			require.NoError(t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, []byte(value+"\n"), 0o600)))
		}
		require.NoError(t, os.Symlink(filepath.Join(root, device), filepath.Join(root, filepath.Base(device))))
	}
	gpu := card(0, nil)
	monitor := machine(t, root, true, gpu)
	require.Equal(t, 1, survey(t, monitor).Hidden)
	require.True(t, survey(t, monitor).GPUs[0].IOMMU)
	sensor, gen5x16 := firstSensor(t, monitor), node.Link{Generation: 5, Width: 16}
	require.Equal(t, []int{0, 1, 48}, sensor.LocalCPUs())
	require.Equal(t, node.Slot{Card: gen5x16, Port: node.Link{Generation: 5, Width: 8}, Uplink: node.Link{Generation: 4, Width: 8}}, sensor.Slot())

	gpu.GetVirtualizationModeFunc = returns(nvml.GPU_VIRTUALIZATION_MODE_PASSTHROUGH, ok)
	require.Equal(t, node.Slot{Card: gen5x16}, sensor.Slot())
	require.Zero(t, firstSensor(t, machine(t, root, true, card(0, map[uint32]uint32{nvml.FI_DEV_C2C_LINK_COUNT: 10}))).Slot())
}

func TestLimits(t *testing.T) {
	gpu := card(0, map[uint32]uint32{nvml.FI_DEV_NVLINK_LINK_COUNT: 18, nvml.FI_DEV_NVLINK_SPEED_MBPS_COMMON: 25_000})
	gpu.GetMaxClockInfoFunc = func(nvml.ClockType) (uint32, nvml.Return) { return 2619, ok }
	gpu.GetMemoryBusWidthFunc = returns(uint32(5120), ok)
	gpu.GetNvLinkStateFunc = func(link int) (nvml.EnableState, nvml.Return) {
		if link >= 12 {
			return nvml.FEATURE_DISABLED, ok
		}
		return nvml.FEATURE_ENABLED, ok
	}
	remote := nvml.NVLINK_DEVICE_TYPE_SWITCH
	gpu.GetNvLinkRemoteDeviceTypeFunc = func(int) (nvml.IntNvLinkDeviceType, nvml.Return) { return remote, ok }
	gpu.GetNvLinkRemotePciInfoFunc = func(link int) (nvml.PciInfo, nvml.Return) { return address(1 + link%3), ok }
	monitor := machine(t, t.TempDir(), true, gpu)
	sensor, peer := firstSensor(t, monitor), node.Identity{PCIBusID: "00000000:1B:00.0"}

	require.InDelta(t, 3352e9, sensor.MemoryRate(), 1e9)
	require.InDelta(t, 12*25e9, sensor.NVLinkRate(peer), 0)
	remote = nvml.NVLINK_DEVICE_TYPE_GPU
	require.InDelta(t, 4*25e9, firstSensor(t, monitor).NVLinkRate(peer), 0)
}
