package vulkan

import "structs"

// Constants from vulkan_core.h.
const (
	version11 = 1<<22 | 1<<12

	errorInitializationFailed = -3
	errorExtensionNotPresent  = -7
	errorIncompatibleDriver   = -9

	typeApplicationInfo       = 0
	typeInstanceCreateInfo    = 1
	typeDeviceQueueCreateInfo = 2
	typeDeviceCreateInfo      = 3
	typeMemoryAllocateInfo    = 5
	typeProperties2           = 1000059001
	typeIDProperties          = 1000071004
	typeExportMemoryInfo      = 1000072002
	typeMemoryGetFDInfo       = 1000074002

	memoryDeviceLocal = 1
	memoryHostVisible = 2
	memoryCoherent    = 4

	handleOpaqueFD = 1
)

// The structs below mirror the Vulkan structs of the same names. Blank fields are zero or unread.

type applicationInfo struct {
	_          structs.HostLayout
	sType      uint32
	_          [4]uint64
	_          uint32
	apiVersion uint32
}

type instanceCreateInfo struct {
	_           structs.HostLayout
	sType       uint32
	_           [2]uint64
	application *applicationInfo
	_           [4]uint64
}

type physicalDeviceIDProperties struct {
	_     structs.HostLayout
	sType uint32
	_     uint64
	uuid  [16]byte
	_     [4]uint64
}

type physicalDeviceProperties2 struct {
	_     structs.HostLayout
	sType uint32
	next  *physicalDeviceIDProperties
	_     [103]uint64
}

type physicalDeviceMemoryProperties struct {
	_     structs.HostLayout
	count uint32
	types [32]struct{ flags, _ uint32 }
	_     uint32
	_     [32]uint64
}

type deviceQueueCreateInfo struct {
	_          structs.HostLayout
	sType      uint32
	_          [2]uint64
	count      uint32
	priorities *float32
}

type deviceCreateInfo struct {
	_              structs.HostLayout
	sType          uint32
	_              uint64
	_              uint32
	queueCount     uint32
	queues         *deviceQueueCreateInfo
	_              [2]uint64
	extensionCount uint32
	extensions     **byte
	_              uint64
}

type exportMemoryAllocateInfo struct {
	_           structs.HostLayout
	sType       uint32
	_           uint64
	handleTypes uint32
}

type memoryAllocateInfo struct {
	_          structs.HostLayout
	sType      uint32
	next       *exportMemoryAllocateInfo
	size       uint64
	memoryType uint32
}

type memoryGetFDInfo struct {
	_          structs.HostLayout
	sType      uint32
	_          uint64
	memory     uintptr
	handleType uint32
}
