package device

import (
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

// Kernel is a launch of one of the kernels in kernels.cu.
type Kernel interface{ isKernel() }

type (
	// Fill writes an image.
	Fill struct {
		Dst   Mem
		Image kernels.Image
	}
	// Verify compares memory with an image, and writes a kernels.Report with Token in it.
	// Checks that are in flight together need different slots.
	Verify struct {
		Src    Mem
		Image  kernels.Image
		Report Mem
		Slot   int
		Token  uint64
	}
	// Chase verifies Steps words one after another, each at an address that the
	// one before it gives. The image is of Bits, and its size a power of two.
	Chase struct {
		Verify
		Steps int
	}
	// Move copies Dst.Len bytes with loads and stores.
	Move struct{ Dst, Src Mem }
	// AddHalf adds 0.5 to each float32.
	AddHalf struct{ Dst, Src Mem }
	// Add adds float32 vectors, and writes the SM of each block to BlockSMs as a uint32.
	Add struct{ Sum, A, B, BlockSMs Mem }
	// Mail writes kernels.Message, a character a thread.
	Mail struct{ Dst Mem }
	// Delay keeps its stream busy.
	Delay struct{ For time.Duration }
)

func (Fill) isKernel()    {}
func (Verify) isKernel()  {}
func (Move) isKernel()    {}
func (AddHalf) isKernel() {}
func (Add) isKernel()     {}
func (Mail) isKernel()    {}
func (Delay) isKernel()   {}
