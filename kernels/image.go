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
	from, to := min(max(im.From-at, 0), len(dst)), min(max(im.To-at, 0), len(dst))
	// The vectors that the window touches are rendered as inside, and their edges then set right.
	first, end := from/VectorBytes*VectorBytes, (to+VectorBytes-1)/VectorBytes*VectorBytes
	im.render(dst[:first], at, im.Outside)
	im.render(dst[first:end], at+first, im.Inside)
	im.render(dst[end:], at+end, im.Outside)
	for _, edge := range [][]byte{dst[first:from], dst[to:end]} {
		for i := range edge {
			edge[i] ^= im.Inside ^ im.Outside
		}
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
