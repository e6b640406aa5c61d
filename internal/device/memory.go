package device

import (
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// Kind is where memory lives.
type Kind int

// The kinds. Kernels can reach all but Pageable.
const (
	OnDevice Kind = iota
	Pinned
	Pageable
)

func (k Kind) String() string { return [...]string{"device", "pinned", "pageable"}[k] }

// Mem is a range of the address space that the host and all GPUs share.
type Mem struct {
	Addr uint64
	Len  int
	Kind Kind
	// Owner allocated it, if it is device memory.
	Owner Context
	// Host is its content, if it is host memory.
	Host []byte
}

// Slice returns length bytes from offset on.
func (m Mem) Slice(offset, length int) Mem {
	m.Addr += uint64(offset)
	m.Len = length
	if m.Host != nil {
		m.Host = m.Host[offset : offset+length]
	}
	return m
}

// RoundUp returns the least multiple of unit that holds n.
func RoundUp(n, unit int) int { return (n + unit - 1) / unit * unit }

// AllocHost maps host memory outside Go's heap. The calling thread touches
// every page, which places the pages on that thread's NUMA node.
func AllocHost(kind Kind, bytes int) (Mem, error) {
	// The kernel aligns a mapping for huge pages only if it is a whole number of them.
	const hugePage = 2 << 20
	size := bytes
	if size > hugePage {
		size = RoundUp(size, hugePage)
	}
	host, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return Mem{}, verdict.Problemf(verdict.OutOfMemory, "mapping %d bytes of host memory: %v", bytes, err)
	}
	// Only a hint: huge pages are faster to touch, pin and release.
	_ = unix.Madvise(host, unix.MADV_HUGEPAGE)
	for i := 0; i < bytes; i += 4096 {
		host[i] = 0
	}
	return Mem{Addr: uint64(uintptr(unsafe.Pointer(&host[0]))), Len: bytes, Kind: kind, Host: host[:bytes]}, nil
}

// FreeHost releases what AllocHost returned.
func FreeHost(m Mem) error { return unix.Munmap(m.Host[:cap(m.Host)]) }
