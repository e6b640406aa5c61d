package cuda

import (
	"errors"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
)

// Constants from cuda.h.
const (
	attributeSMs     = 16
	attributeL2Bytes = 38
	attributeMajor   = 75

	limitStack  = 0
	limitPrintf = 1
	limitHeap   = 2

	streamNonBlocking = 1
)

// context implements device.Device.
type context struct {
	driver    *Driver
	gpu       gpu
	handle    uintptr
	info      device.Info
	module    uintptr
	functions sync.Map
}

// gpuOfContext lets EnablePeer tell a sibling from another GPU's context.
var gpuOfContext sync.Map

func (d *Driver) newContext(g gpu) (device.Device, error) {
	c := &context{driver: d, gpu: g}
	if err := d.call("cuCtxCreate_v2", uintptr(unsafe.Pointer(&c.handle)), 0, g.handle); err != nil {
		return nil, err
	}
	if err := c.prepare(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	gpuOfContext.Store(c.Context(), g)
	return c, nil
}

func (c *context) prepare() error {
	// The kernels use none of these, and they are half of a context's memory.
	for _, limit := range []uintptr{limitStack, limitPrintf, limitHeap} {
		if err := c.call("cuCtxSetLimit", limit, 0); err != nil {
			return err
		}
	}
	var sms, l2Bytes, major int32
	for attribute, value := range map[uintptr]*int32{attributeSMs: &sms, attributeL2Bytes: &l2Bytes, attributeMajor: &major} {
		if err := c.driver.call("cuDeviceGetAttribute", uintptr(unsafe.Pointer(value)), attribute, c.gpu.handle); err != nil {
			return err
		}
	}
	c.info = device.Info{SMs: int(sms), L2Bytes: int(l2Bytes), Shrink: 1}
	if err := c.driver.call("cuDeviceTotalMem_v2", uintptr(unsafe.Pointer(&c.info.MemoryBytes)), c.gpu.handle); err != nil {
		return err
	}
	return c.loadKernels(int(major))
}

// bound runs work with the context current, which is a property of the OS thread.
func (c *context) bound(work func() error) error {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := c.driver.call("cuCtxSetCurrent", c.handle); err != nil {
		return err
	}
	return work()
}

//go:uintptrescapes
func (c *context) call(name string, args ...uintptr) error {
	return c.bound(func() error { return c.driver.call(name, args...) })
}

func (c *context) Info() device.Info               { return c.info }
func (c *context) Context() device.Context         { return device.Context(c.handle) }
func (c *context) Sibling() (device.Device, error) { return c.driver.newContext(c.gpu) }
func (c *context) Close() error                    { return c.driver.call("cuCtxDestroy_v2", c.handle) }

func (c *context) NewStream() (s device.Stream, err error) {
	err = c.call("cuStreamCreate", uintptr(unsafe.Pointer(&s)), streamNonBlocking)
	return s, err
}

func (c *context) NewEvent() (e device.Event, err error) {
	err = c.call("cuEventCreate", uintptr(unsafe.Pointer(&e)), 0)
	return e, err
}

func (c *context) Record(s device.Stream, e device.Event) error {
	return c.call("cuEventRecord", uintptr(e), uintptr(s))
}

func (c *context) Wait(s device.Stream, e device.Event) error {
	return c.call("cuStreamWaitEvent", uintptr(s), uintptr(e), 0)
}

// Sync spins through a short wait and naps through a long one. The driver's own
// wait only spins, and would take a core from a job for as long as a GPU hangs.
func (c *context) Sync(s device.Stream) error {
	const spin, longestNap = 100 * time.Microsecond, 10 * time.Millisecond
	return c.bound(func() error {
		for start := time.Now(); device.Code(c.driver.library.Call("cuStreamQuery", uintptr(s))) == device.NotReady; {
			if waited := time.Since(start); waited > spin {
				nap := unix.NsecToTimespec(int64(min(waited/32, longestNap)))
				_ = unix.Nanosleep(&nap, nil)
			}
		}
		return c.driver.call("cuStreamSynchronize", uintptr(s))
	})
}

func (c *context) Elapsed(from, to device.Event) (time.Duration, error) {
	var milliseconds float32
	err := c.call("cuEventElapsedTime", uintptr(unsafe.Pointer(&milliseconds)), uintptr(from), uintptr(to))
	return time.Duration(float64(milliseconds) * float64(time.Millisecond)), err
}

func (c *context) EnablePeer(peer device.Context) error {
	// Contexts of one GPU reach each other's memory already, and the driver refuses the call.
	if g, _ := gpuOfContext.Load(peer); g == c.gpu {
		return nil
	}
	if err := c.call("cuCtxEnablePeerAccess", uintptr(peer), 0); !device.Is(err, device.PeerIsEnabled) {
		return err
	}
	return nil
}
