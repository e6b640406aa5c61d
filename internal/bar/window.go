// Package bar reads and writes device memory that is mapped through a PCIe BAR.
//
// Such memory is uncached and write-combining: a plain copy reads it 25 times
// slower than streaming loads do, and on arm64 an unaligned access can fault.
package bar

import (
	"encoding/binary"
	"sync/atomic"
	"unsafe"
)

// lineBytes is the unit of a streaming copy.
const lineBytes = 64

// Window is mapped device memory that starts on a page boundary.
type Window []byte

// Store writes with plain, aligned stores.
func (w Window) Store(offset int, src []byte) {
	for len(src) > 0 {
		step := 1
		if offset%4 == 0 && len(src) >= 4 {
			*w.word(offset), step = binary.LittleEndian.Uint32(src), 4
		} else {
			w[offset] = src[0]
		}
		offset, src = offset+step, src[step:]
	}
}

func (w Window) load(offset int, dst []byte) {
	for len(dst) > 0 {
		step := 1
		if offset%4 == 0 && len(dst) >= 4 {
			binary.LittleEndian.PutUint32(dst, *w.word(offset))
			step = 4
		} else {
			dst[0] = w[offset]
		}
		offset, dst = offset+step, dst[step:]
	}
}

func (w Window) word(offset int) *uint32 { return (*uint32)(unsafe.Pointer(&w[offset : offset+4][0])) }

// wholeLines returns the part [from, to) of a transfer that covers whole lines of the window.
func wholeLines(offset, length int) (from, to int) {
	from = min(-offset&(lineBytes-1), length)
	return from, from + (length-from)/lineBytes*lineBytes
}

// Write copies src into the window with streaming stores.
func (w Window) Write(offset int, src []byte) error {
	from, to := wholeLines(offset, len(src))
	w.Store(offset, src[:from])
	storeLines(w[offset+from:offset+to], src[from:to])
	w.Store(offset+to, src[to:])
	return nil
}

// Read copies from the window into dst with streaming loads.
func (w Window) Read(offset int, dst []byte) error {
	from, to := wholeLines(offset, len(dst))
	// Streaming loads are weakly ordered, and may be served from a line read earlier.
	fence()
	w.load(offset, dst[:from])
	loadLines(dst[from:to], w[offset+from:offset+to])
	w.load(offset+to, dst[to:])
	return nil
}

// Flush returns when earlier writes have reached the GPU: the fence empties
// the CPU's buffers, and on PCIe a read cannot overtake posted writes.
func (w Window) Flush() {
	fence()
	atomic.LoadUint32(w.word(0))
	fence()
}

func fence()
