package cuda

import (
	"fmt"
	"runtime"
	"unsafe"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

const (
	// tileBytes is what a block of a streaming kernel handles in one step.
	tileBytes = kernels.BlockThreads * 4 * kernels.VectorBytes
	// residentBlocks of a streaming kernel fit on an SM at once.
	residentBlocks = 4
)

// loadKernels prefers machine code, and takes the PTX where there is none or the driver is too old for it.
func (c *context) loadKernels(major int) error {
	load := func(code []byte) error {
		return c.call("cuModuleLoadData", uintptr(unsafe.Pointer(&c.module)), uintptr(unsafe.Pointer(&code[0])))
	}
	if cubin := kernels.Cubin(major); cubin != nil && load(cubin) == nil {
		return nil
	}
	return load([]byte(kernels.PTX + "\x00"))
}

func (c *context) function(name string) (uintptr, error) {
	if known, ok := c.functions.Load(name); ok {
		return known.(uintptr), nil
	}
	var function uintptr
	symbol := []byte(name + "\x00")
	if err := c.call("cuModuleGetFunction", uintptr(unsafe.Pointer(&function)), c.module, uintptr(unsafe.Pointer(&symbol[0]))); err != nil {
		return 0, err
	}
	c.functions.Store(name, function)
	return function, nil
}

// launch is a kernel with its grid, and the fields of its one parameter.
type launch struct {
	name            string
	blocks, threads int
	fields          []uint64
}

func (c *context) describe(kernel device.Kernel) launch {
	streaming := func(name string, m device.Mem, fields ...uint64) launch {
		return launch{name, min(m.Len/tileBytes+1, c.info.SMs*residentBlocks), kernels.BlockThreads, fields}
	}
	elementwise := func(name string, count int, fields ...uint64) launch {
		return launch{name, (count + kernels.BlockThreads - 1) / kernels.BlockThreads, kernels.BlockThreads, append(fields, uint64(count))}
	}
	switch k := kernel.(type) {
	case device.Fill:
		return streaming("fill", k.Dst, region(k.Dst, k.Image)...)
	case device.Verify:
		return streaming("verify", k.Src, check(k)...)
	case device.Chase:
		return launch{"chase", 1, 1, append(check(k.Verify), uint64(k.Steps))}
	case device.Move:
		return streaming("move", k.Dst, k.Dst.Addr, k.Src.Addr, uint64(k.Dst.Len))
	case device.AddHalf:
		return elementwise("add_half", k.Dst.Len/4, k.Dst.Addr, k.Src.Addr)
	case device.Add:
		return elementwise("vadd", k.Sum.Len/4, k.Sum.Addr, k.A.Addr, k.B.Addr, k.BlockSMs.Addr)
	case device.Mail:
		return elementwise("mail", k.Dst.Len, k.Dst.Addr)
	case device.Delay:
		return launch{"delay", 1, 1, []uint64{uint64(k.For)}}
	}
	panic(fmt.Sprintf("no kernel for %T", kernel))
}

func region(m device.Mem, im kernels.Image) []uint64 {
	return []uint64{
		m.Addr, uint64(m.Len / kernels.VectorBytes), uint64(im.Kind), im.Seed,
		im.A.Start, im.A.Period, im.A.Step, im.B.Start, im.B.Period, im.B.Step,
		uint64(im.From), uint64(im.To), uint64(im.Inside) * 0x01010101, uint64(im.Outside) * 0x01010101,
	}
}

func check(k device.Verify) []uint64 {
	return append(region(k.Src, k.Image), k.Report.Addr, uint64(k.Slot), k.Token)
}

func (c *context) Launch(s device.Stream, kernel device.Kernel) error {
	l := c.describe(kernel)
	function, err := c.function(l.name)
	if err != nil {
		return err
	}
	var pinner runtime.Pinner
	defer pinner.Unpin()
	parameter := &l.fields[0]
	pinner.Pin(parameter)
	return c.call("cuLaunchKernel", function, uintptr(l.blocks), 1, 1, uintptr(l.threads), 1, 1, 0, uintptr(s), uintptr(unsafe.Pointer(&parameter)), 0)
}
