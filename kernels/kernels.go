// Package kernels holds the GPU code, and the CPU twin of the data it writes and checks.
package kernels

import (
	"embed"
	"fmt"
)

//go:generate ./generate.sh

// BlockThreads is the number of threads in a block of every parallel kernel.
const BlockThreads = 256

// PTX runs on Volta and later, once the driver has compiled it.
//
//go:embed compiled/kernels.ptx
var PTX string

//go:embed compiled/*.cubin
var cubins embed.FS

// Cubin returns machine code for a compute capability's major version, which
// spares each worker the driver's compiler, or nil if there is none.
func Cubin(major int) []byte {
	code, _ := cubins.ReadFile(fmt.Sprintf("compiled/sm_%d0.cubin", major))
	return code
}
