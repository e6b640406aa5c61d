// Package vulkan allocates device memory that is both mapped through the BAR
// and shareable with CUDA, which needs no kernel module beside the driver's.
package vulkan

import (
	"errors"
	"unsafe"

	"github.com/ebitengine/purego"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/bar"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/dl"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/undo"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// granuleBytes is the GPU's large page, in which CUDA maps imported memory.
const granuleBytes = 2 << 20

// Memory is mapped device memory, with the instance and device that own it.
type Memory struct {
	Window bar.Window

	loader                             *dl.Library
	instance, physical, device, memory uintptr
	release                            undo.Stack
}

// Allocate maps at least the given size on the GPU with that UUID.
func Allocate(uuid [16]byte, bytes int) (*Memory, error) {
	loader, err := dl.Open("libvulkan.so.1", "vkGetPhysicalDeviceProperties2")
	if err != nil {
		return nil, verdict.Problemf(verdict.NoVulkan, "cannot load Vulkan 1.1: %v", err)
	}
	m := &Memory{loader: loader}
	for _, step := range []func() error{
		m.createInstance,
		func() error { return m.findGPU(uuid) },
		m.createDevice,
		func() error { return m.allocate(device.RoundUp(bytes, granuleBytes)) },
	} {
		if err := step(); err != nil {
			return nil, errors.Join(err, m.Close())
		}
	}
	return m, nil
}

// Close releases the memory, the device and the instance.
func (m *Memory) Close() error { return m.release.Unwind() }

func outcome(name string, result int32) error {
	switch {
	case result >= 0:
		return nil
	case result == errorIncompatibleDriver, result == errorExtensionNotPresent,
		result == errorInitializationFailed && name == "vkEnumeratePhysicalDevices":
		return verdict.Problemf(verdict.NoVulkan, "no usable Vulkan driver: %s returned %d", name, result)
	}
	return verdict.Problemf(verdict.VulkanError, "%s returned %d", name, result)
}

//go:uintptrescapes
func (m *Memory) call(name string, args ...uintptr) error {
	return outcome(name, m.loader.Call(name, args...))
}

// onClose defers a function that returns nothing.
func (m *Memory) onClose(name string, handles ...uintptr) {
	m.release.Push(func() error {
		m.loader.Call(name, append(handles, 0)...)
		return nil
	})
}

func (m *Memory) createInstance() error {
	info := instanceCreateInfo{sType: typeInstanceCreateInfo, application: &applicationInfo{sType: typeApplicationInfo, apiVersion: version11}}
	if err := m.call("vkCreateInstance", uintptr(unsafe.Pointer(&info)), 0, uintptr(unsafe.Pointer(&m.instance))); err != nil {
		return err
	}
	m.onClose("vkDestroyInstance", m.instance)
	return nil
}

func (m *Memory) findGPU(uuid [16]byte) error {
	var all [64]uintptr
	count := uint32(len(all))
	if err := m.call("vkEnumeratePhysicalDevices", m.instance, uintptr(unsafe.Pointer(&count)), uintptr(unsafe.Pointer(&all))); err != nil {
		return err
	}
	for _, physical := range all[:count] {
		properties := physicalDeviceProperties2{sType: typeProperties2, next: &physicalDeviceIDProperties{sType: typeIDProperties}}
		m.loader.Call("vkGetPhysicalDeviceProperties2", physical, uintptr(unsafe.Pointer(&properties)))
		if properties.next.uuid == uuid {
			m.physical = physical
			return nil
		}
	}
	return verdict.Problemf(verdict.NoVulkan, "this GPU is not among Vulkan's %d devices", count)
}

func (m *Memory) createDevice() error {
	info := deviceCreateInfo{
		sType:      typeDeviceCreateInfo,
		queueCount: 1, queues: &deviceQueueCreateInfo{sType: typeDeviceQueueCreateInfo, count: 1, priorities: new(float32)},
		extensionCount: 1, extensions: new(unsafe.StringData("VK_KHR_external_memory_fd\x00")),
	}
	if err := m.call("vkCreateDevice", m.physical, uintptr(unsafe.Pointer(&info)), 0, uintptr(unsafe.Pointer(&m.device))); err != nil {
		return err
	}
	m.onClose("vkDestroyDevice", m.device)
	return nil
}

func (m *Memory) barMemoryType() (uint32, error) {
	const wanted = memoryDeviceLocal | memoryHostVisible | memoryCoherent
	var properties physicalDeviceMemoryProperties
	m.loader.Call("vkGetPhysicalDeviceMemoryProperties", m.physical, uintptr(unsafe.Pointer(&properties)))
	for i := range properties.count {
		if properties.types[i].flags&wanted == wanted {
			return i, nil
		}
	}
	return 0, verdict.Problemf(verdict.NoBARMemory, "Vulkan offers no memory that is both device-local and host-visible")
}

func (m *Memory) allocate(bytes int) error {
	memoryType, err := m.barMemoryType()
	if err != nil {
		return err
	}
	info := memoryAllocateInfo{
		sType: typeMemoryAllocateInfo, size: uint64(bytes), memoryType: memoryType,
		next: &exportMemoryAllocateInfo{sType: typeExportMemoryInfo, handleTypes: handleOpaqueFD},
	}
	if err := m.call("vkAllocateMemory", m.device, uintptr(unsafe.Pointer(&info)), 0, uintptr(unsafe.Pointer(&m.memory))); err != nil {
		return err
	}
	m.onClose("vkFreeMemory", m.device, m.memory) // which also unmaps
	var base *byte
	if err := m.call("vkMapMemory", m.device, m.memory, 0, uintptr(bytes), 0, uintptr(unsafe.Pointer(&base))); err != nil {
		return err
	}
	m.Window = unsafe.Slice(base, bytes)
	return nil
}

// Export returns a new descriptor for the memory, which the caller owns.
func (m *Memory) Export() (int, error) {
	const name = "vkGetMemoryFdKHR"
	function, _, _ := purego.SyscallN(m.loader.Lookup("vkGetDeviceProcAddr"), m.device, uintptr(unsafe.Pointer(unsafe.StringData(name+"\x00"))))
	if function == 0 {
		return 0, outcome(name, errorExtensionNotPresent)
	}
	var fd int32
	info := memoryGetFDInfo{sType: typeMemoryGetFDInfo, memory: m.memory, handleType: handleOpaqueFD}
	result, _, _ := purego.SyscallN(function, m.device, uintptr(unsafe.Pointer(&info)), uintptr(unsafe.Pointer(&fd)))
	return int(fd), outcome(name, int32(result))
}
