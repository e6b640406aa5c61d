// Package cuda is the real back end: the CUDA driver, loaded at run time.
//
// Functions are called by their exact symbols. Where a _v2 exists, the plain
// name is the 32-bit ABI.
package cuda

import (
	"fmt"
	"unsafe"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/dl"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// Driver is the loaded and initialised CUDA driver.
type Driver struct {
	library        *dl.Library
	gdrcopyLibrary string
	gpus           []gpu
}

type gpu struct {
	handle uintptr
	uuid   [16]byte
}

func (g gpu) name() string {
	u := g.uuid
	return fmt.Sprintf("GPU-%x-%x-%x-%x-%x", u[:4], u[4:6], u[6:8], u[8:10], u[10:])
}

// Load initialises the driver, which creates no context.
func Load(gdrcopyLibrary string) (*Driver, error) {
	library, err := dl.Open("libcuda.so.1", "cuStreamQuery")
	if err != nil {
		return nil, verdict.Problemf(verdict.NoDriver, "cannot load the CUDA driver: %v", err)
	}
	d := &Driver{library: library, gdrcopyLibrary: gdrcopyLibrary}
	if err := d.call("cuInit", 0); err != nil {
		return nil, err
	}
	var count int32
	if err := d.call("cuDeviceGetCount", uintptr(unsafe.Pointer(&count))); err != nil {
		return nil, err
	}
	d.gpus = make([]gpu, count)
	for i := range d.gpus {
		g := &d.gpus[i]
		if err := d.call("cuDeviceGet", uintptr(unsafe.Pointer(&g.handle)), uintptr(i)); err != nil {
			return nil, err
		}
		// Unlike its _v2, this gives the card's UUID for a MIG instance too.
		if err := d.call("cuDeviceGetUuid", uintptr(unsafe.Pointer(&g.uuid)), g.handle); err != nil {
			return nil, err
		}
	}
	return d, nil
}

//go:uintptrescapes
func (d *Driver) call(name string, args ...uintptr) error {
	if d.library.Lookup(name) == 0 {
		return verdict.Problemf(verdict.DriverError, "the CUDA driver has no function %s", name)
	}
	if code := d.library.Call(name, args...); code != 0 {
		return device.Error{Call: name, Code: device.Code(code)}
	}
	return nil
}

// Visible implements device.Driver.
func (d *Driver) Visible() ([]string, error) {
	uuids := make([]string, len(d.gpus))
	for i, g := range d.gpus {
		uuids[i] = g.name()
	}
	return uuids, nil
}

// Open implements device.Driver.
func (d *Driver) Open(uuid string) (device.Device, error) {
	for _, g := range d.gpus {
		if g.name() == uuid {
			return d.newContext(g)
		}
	}
	return nil, verdict.Problemf(verdict.NoGPU, "CUDA does not list %s", uuid)
}
