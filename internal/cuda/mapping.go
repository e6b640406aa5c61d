package cuda

import (
	"errors"
	"structs"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/bar"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/gdr"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/undo"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/vulkan"
)

// Constants from cuda.h.
const (
	pointerSyncMemops = 6
	handleOpaqueFD    = 1
)

// copier is a mapper's own way to read and write its window.
type copier interface {
	Write(offset int, src []byte) error
	Read(offset int, dst []byte) error
}

// mapping implements device.Mapping.
type mapping struct {
	mem     device.Mem
	window  bar.Window
	copier  copier
	release undo.Stack
}

func (c *context) Map(via device.Mapper, bytes int) (device.Mapping, error) {
	m, open := &mapping{}, c.mapGDRCopy
	if via == device.Vulkan {
		open = c.mapVulkan
	}
	// libgdrapi's dma-buf back end works in the thread's current context.
	if err := c.bound(func() error { return open(m, bytes) }); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	return m, nil
}

func (c *context) mapGDRCopy(m *mapping, bytes int) error {
	library, err := gdr.Open(c.driver.gdrcopyLibrary, gdr.DeviceFile)
	if err != nil {
		return err
	}
	m.release.Push(library.Close)
	pages := device.RoundUp(bytes, gdr.PageBytes)
	allocation, err := c.Alloc(device.OnDevice, pages+gdr.PageBytes)
	if err != nil {
		return err
	}
	m.release.Push(func() error { return c.Free(allocation) })
	on := uint32(1)
	if err := c.call("cuPointerSetAttribute", uintptr(unsafe.Pointer(&on)), pointerSyncMemops, uintptr(allocation.Addr)); err != nil {
		return err
	}
	m.mem = allocation.Slice(int(-allocation.Addr%gdr.PageBytes), bytes)
	pinned, err := library.Map(m.mem.Addr, pages)
	if err != nil {
		return err
	}
	m.release.Push(pinned.Close)
	m.window, m.copier = pinned.Window, pinned
	return nil
}

// externalMemory is CUDA_EXTERNAL_MEMORY_HANDLE_DESC.
type externalMemory struct {
	_          structs.HostLayout
	handleType uint32
	_          uint32
	fd         int32
	_          [3]uint32
	size       uint64
	_          [18]uint32
}

// externalBuffer is CUDA_EXTERNAL_MEMORY_BUFFER_DESC.
type externalBuffer struct {
	_    structs.HostLayout
	_    uint64
	size uint64
	_    [18]uint32
}

func (c *context) mapVulkan(m *mapping, bytes int) error {
	shared, err := vulkan.Allocate(c.gpu.uuid, bytes)
	if err != nil {
		return err
	}
	m.release.Push(shared.Close)
	fd, err := shared.Export()
	if err != nil {
		return err
	}
	var imported uintptr
	memory := externalMemory{handleType: handleOpaqueFD, fd: int32(fd), size: uint64(len(shared.Window))}
	if err := c.call("cuImportExternalMemory", uintptr(unsafe.Pointer(&imported)), uintptr(unsafe.Pointer(&memory))); err != nil {
		// The driver takes the descriptor over only on success.
		return errors.Join(err, unix.Close(fd))
	}
	m.release.Push(func() error { return c.call("cuDestroyExternalMemory", imported) })
	m.mem = device.Mem{Len: bytes, Owner: c.Context()}
	buffer := externalBuffer{size: memory.size}
	if err := c.call("cuExternalMemoryGetMappedBuffer", uintptr(unsafe.Pointer(&m.mem.Addr)), imported, uintptr(unsafe.Pointer(&buffer))); err != nil {
		return err
	}
	m.release.Push(func() error { return c.Free(m.mem) })
	m.window, m.copier = shared.Window, shared.Window
	return nil
}

func (m *mapping) Mem() device.Mem { return m.mem }
func (m *mapping) Close() error    { return m.release.Unwind() }

func (m *mapping) Store(offset int, src []byte) (time.Duration, error) {
	start := time.Now()
	m.window.Store(offset, src)
	m.window.Flush()
	return time.Since(start), nil
}

func (m *mapping) Write(offset int, src []byte) (time.Duration, error) {
	start := time.Now()
	err := m.copier.Write(offset, src)
	m.window.Flush()
	return time.Since(start), err
}

func (m *mapping) Read(offset int, dst []byte) (time.Duration, error) {
	start := time.Now()
	err := m.copier.Read(offset, dst)
	return time.Since(start), err
}
