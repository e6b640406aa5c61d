package bar

import (
	"encoding/binary"
	"unsafe"
)

// These copy whole lines on any CPU. Go's copy may use unaligned and
// overlapping accesses, which device memory does not allow.

func storeAligned(window, src []byte) {
	for i := 0; i < len(src); i += 8 {
		*(*uint64)(unsafe.Pointer(&window[i])) = binary.LittleEndian.Uint64(src[i:])
	}
}

func loadAligned(dst, window []byte) {
	for i := 0; i < len(dst); i += 8 {
		binary.LittleEndian.PutUint64(dst[i:], *(*uint64)(unsafe.Pointer(&window[i])))
	}
}

// The fastest copies that this CPU has.
var storeLines, loadLines = storeAligned, loadAligned
