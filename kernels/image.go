package kernels

import (
	"bytes"
	"encoding/binary"
)

// VectorBytes is the size of a kernel's memory access. An Image's length, and
// every offset passed to its methods, is a multiple of it.
const VectorBytes = 16

// Image is the whole content of a region: the pattern, with each byte in the
// window [From, To) XORed with Inside, and every other with Outside.
type Image struct {
	Pattern
	From, To        int
	Inside, Outside byte
}

// Inverted returns the image with every bit in its window flipped.
func (im Image) Inverted() Image {
	im.Inside = ^im.Inside
	return im
}

// Render writes the part of the image that starts at byte offset at.
func (im Image) Render(dst []byte, at int) {
	im.render(dst, at)
	from, to := min(max(im.From-at, 0), len(dst)), min(max(im.To-at, 0), len(dst))
	xor(dst[:from], im.Outside)
	xor(dst[from:to], im.Inside)
	xor(dst[to:], im.Outside)
}

func xor(b []byte, mask byte) {
	if mask == 0 {
		return
	}
	for ; len(b) >= 8; b = b[8:] {
		binary.LittleEndian.PutUint64(b, binary.LittleEndian.Uint64(b)^uint64(mask)*0x0101010101010101)
	}
	for i := range b {
		b[i] ^= mask
	}
}

// Word returns the image's 32-bit word with the given index.
func (im Image) Word(index int) uint32 {
	var vector [VectorBytes]byte
	im.Render(vector[:], index/4*VectorBytes)
	return binary.LittleEndian.Uint32(vector[index%4*4:])
}

// Compare checks data against the part of the image that starts at byte offset at.
func (im Image) Compare(data []byte, at int) Tally {
	tally := Tally{Checked: uint64(len(data) / 4)}
	var scratch [4096]byte
	for len(data) > 0 {
		wanted := scratch[:min(len(scratch), len(data))]
		im.Render(wanted, at)
		if !bytes.Equal(data[:len(wanted)], wanted) {
			for i := 0; i < len(wanted); i += 4 {
				tally.Note((at+i)/4, binary.LittleEndian.Uint32(data[i:]), binary.LittleEndian.Uint32(wanted[i:]))
			}
		}
		data, at = data[len(wanted):], at+len(wanted)
	}
	return tally
}
