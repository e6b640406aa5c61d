package bar

import (
	"encoding/binary"
	"unsafe"
)

// Go's copy may use unaligned and overlapping accesses, which device memory does not allow.

func storeLines(window, src []byte) {
	for i := 0; i < len(src); i += 8 {
		*(*uint64)(unsafe.Pointer(&window[i])) = binary.LittleEndian.Uint64(src[i:])
	}
}

func loadLines(dst, window []byte) {
	for i := 0; i < len(dst); i += 8 {
		binary.LittleEndian.PutUint64(dst[i:], *(*uint64)(unsafe.Pointer(&window[i])))
	}
}
