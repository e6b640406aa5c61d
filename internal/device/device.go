// Package device is the GPU as probes see it. The CUDA driver and the simulator implement it.
package device

import "time"

// Driver opens GPUs.
type Driver interface {
	// Visible lists the UUIDs that CUDA_VISIBLE_DEVICES leaves.
	Visible() ([]string, error)
	// Open creates a context.
	Open(uuid string) (Device, error)
}

// Info describes a GPU.
type Info struct {
	SMs     int
	L2Bytes int
	// MemoryBytes is what CUDA can allocate, which is less than NVML's total.
	MemoryBytes uint64
	// Shrink divides the probes' large buffer sizes. It is 1 on hardware.
	Shrink int
}

// Stream is a queue of work that runs in order. Streams do not wait for each other.
type Stream uintptr

// DefaultStream is the stream on which blocking copies run.
const DefaultStream Stream = 0

// Event is a point in a stream.
type Event uintptr

// Device is one context on one GPU. It is safe for concurrent use.
type Device interface {
	Info() Info
	FreeBytes() (uint64, error)
	Alloc(kind Kind, bytes int) (Mem, error)
	Free(Mem) error
	NewStream() (Stream, error)
	NewEvent() (Event, error)

	// Copy moves dst.Len bytes. A blocking call ignores the stream, and has
	// finished on return only if it writes host memory or reads pinned memory.
	Copy(s Stream, call Call, dst, src Mem) error
	Memset(s Stream, dst Mem, word uint32) error
	Launch(Stream, Kernel) error
	// Record marks the work queued so far. The event and the stream are both this context's.
	Record(Stream, Event) error
	// Wait holds a stream until an event, of any context, has happened.
	Wait(Stream, Event) error
	Sync(Stream) error
	// Elapsed is the GPU's time between two events that have happened.
	Elapsed(from, to Event) (time.Duration, error)

	// EnablePeer lets this context's copies and kernels reach another's memory directly.
	EnablePeer(peer Context) error
	Context() Context
	// Sibling creates another context on the same GPU.
	Sibling() (Device, error)
	// Map allocates device memory that the CPU reaches through the GPU's BAR.
	Map(via Mapper, bytes int) (Mapping, error)
	// Close releases the context with its streams, events and device memory.
	Close() error
}

// Context identifies a Device within its process.
type Context uintptr

// Route selects one of the driver's copy functions.
type Route string

// The routes, named as the driver's functions are.
const (
	Generic Route = ""
	HtoD    Route = "HtoD"
	DtoH    Route = "DtoH"
	DtoD    Route = "DtoD"
	Peer    Route = "Peer"
)

// Call is a copy function of the driver.
type Call struct {
	Route    Route
	Blocking bool
}

func (c Call) String() string {
	if c.Blocking {
		return "cuMemcpy" + string(c.Route)
	}
	return "cuMemcpy" + string(c.Route) + "Async"
}

// Mapper is a way to map device memory.
type Mapper int

// The mappers.
const (
	GDRCopy Mapper = iota
	Vulkan
)

// Mapping is device memory in the CPU's address space. Each access has reached
// the GPU when it returns, and reports how long it took.
type Mapping interface {
	// Mem is the same memory as the GPU addresses it.
	Mem() Mem
	// Store writes with plain CPU stores.
	Store(offset int, src []byte) (time.Duration, error)
	// Write and Read use the mapper's tuned copies.
	Write(offset int, src []byte) (time.Duration, error)
	Read(offset int, dst []byte) (time.Duration, error)
	Close() error
}
