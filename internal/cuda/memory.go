package cuda

import (
	"errors"
	"unsafe"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// Flags of cuMemHostRegister.
const (
	hostPortable  = 1
	hostDeviceMap = 2
)

func (c *context) FreeBytes() (uint64, error) {
	var free, total uint64
	err := c.call("cuMemGetInfo_v2", uintptr(unsafe.Pointer(&free)), uintptr(unsafe.Pointer(&total)))
	return free, err
}

func (c *context) Alloc(kind device.Kind, bytes int) (device.Mem, error) {
	if kind == device.OnDevice {
		m := device.Mem{Len: bytes, Owner: c.Context()}
		err := c.call("cuMemAlloc_v2", uintptr(unsafe.Pointer(&m.Addr)), uintptr(bytes))
		return m, err
	}
	m, err := device.AllocHost(kind, bytes)
	if err != nil || kind == device.Pageable {
		return m, err
	}
	if err := c.pin(m); err != nil {
		return device.Mem{}, errors.Join(err, device.FreeHost(m))
	}
	return m, nil
}

// pin registers our own huge pages, in half the time that cuMemHostAlloc takes.
func (c *context) pin(m device.Mem) error {
	if err := c.call("cuMemHostRegister_v2", uintptr(m.Addr), uintptr(m.Len), hostPortable|hostDeviceMap); err != nil {
		return err
	}
	var onDevice uint64
	err := c.call("cuMemHostGetDevicePointer_v2", uintptr(unsafe.Pointer(&onDevice)), uintptr(m.Addr), 0)
	if err == nil && onDevice != m.Addr {
		err = verdict.Problemf(verdict.DriverError, "this platform's GPUs and CPUs do not share addresses for pinned memory")
	}
	if err != nil {
		return errors.Join(err, c.call("cuMemHostUnregister", uintptr(m.Addr)))
	}
	return nil
}

func (c *context) Free(m device.Mem) error {
	switch m.Kind {
	case device.OnDevice:
		return c.call("cuMemFree_v2", uintptr(m.Addr))
	case device.Pinned:
		return errors.Join(c.call("cuMemHostUnregister", uintptr(m.Addr)), device.FreeHost(m))
	default:
		return device.FreeHost(m)
	}
}

func (c *context) Copy(s device.Stream, call device.Call, dst, src device.Mem) error {
	name, args := call.String(), []uintptr{uintptr(dst.Addr), uintptr(src.Addr), uintptr(dst.Len)}
	switch call.Route {
	case device.Generic:
	case device.Peer:
		args = []uintptr{uintptr(dst.Addr), uintptr(dst.Owner), uintptr(src.Addr), uintptr(src.Owner), uintptr(dst.Len)}
	default:
		name += "_v2"
	}
	if !call.Blocking {
		args = append(args, uintptr(s))
	}
	return c.call(name, args...)
}

func (c *context) Memset(s device.Stream, dst device.Mem, word uint32) error {
	return c.call("cuMemsetD32Async", uintptr(dst.Addr), uintptr(word), uintptr(dst.Len/4), uintptr(s))
}
