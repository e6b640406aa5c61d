package kernels

import (
	"encoding/binary"
	"math"
)

// Message is the text that the mail kernel writes.
const Message = "the little gpu man says you've got mail"

// textPeriod is the size to which image.cuh pads Message.
const textPeriod = 64

// Kind says how a Pattern makes its words.
type Kind uint64

// The kinds, numbered as in image.cuh.
const (
	Bits     Kind = iota // a hash of Seed and position
	Floats               // (Seed + A + B) / 4 as float32; every sum is exact
	Constant             // Seed in every word
	Text                 // Message, padded and repeated
)

// Pattern is an endless run of 32-bit words, each a function of its position.
type Pattern struct {
	Kind Kind
	Seed uint64
	A, B Term
}

// Term is a whole number for each position i: Step times (Start+i) mod Period,
// or, with no Period, Step times a 22-bit hash of Start+i.
type Term struct{ Start, Period, Step uint64 }

// Mix is a bijective hash, cheap enough for a GPU to apply at memory speed.
func Mix(x uint64) uint64 {
	return scramble(x * stride)
}

// stride is Mix's first factor. Loops add it, which saves a multiplication a word.
const stride uint64 = 0x9e3779b97f4a7c15

func scramble(x uint64) uint64 {
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return x ^ x>>32
}

// Skip returns the Bits pattern that starts a multiple of 8 bytes into p.
func (p Pattern) Skip(bytes int) Pattern {
	p.Seed += uint64(bytes / 8)
	return p
}

// render writes the pattern from byte offset at, with each byte XORed with mask.
// Both at and len(dst) are multiples of VectorBytes.
func (p Pattern) render(dst []byte, at int, mask byte) {
	wide := uint64(mask) * 0x0101010101010101
	switch p.Kind {
	case Bits:
		x := (p.Seed + uint64(at/8)) * stride
		for i := 0; i+16 <= len(dst); i += 16 {
			vector := (*[16]byte)(dst[i : i+16])
			binary.LittleEndian.PutUint64(vector[:], scramble(x)^wide)
			x += stride
			binary.LittleEndian.PutUint64(vector[8:], scramble(x)^wide)
			x += stride
		}
	case Floats:
		p.renderFloats(dst, at/4, uint32(wide))
	case Constant:
		if len(dst) > 0 {
			binary.LittleEndian.PutUint32(dst, uint32(p.Seed^wide))
		}
		for done := 4; done < len(dst); done *= 2 {
			copy(dst[done:], dst[:done])
		}
	case Text:
		var text [textPeriod]byte
		copy(text[:], Message)
		for i := range dst {
			dst[i] = text[(at+i)%textPeriod] ^ mask
		}
	}
}

func (p Pattern) renderFloats(dst []byte, index int, mask uint32) {
	for len(dst) > 0 {
		var batch [1024]uint32
		quarters := batch[:min(len(batch), len(dst)/4)]
		p.A.addTo(quarters, index)
		p.B.addTo(quarters, index)
		bias, out := uint32(p.Seed), dst[:len(quarters)*4]
		for i, q := range quarters {
			binary.LittleEndian.PutUint32(out[i*4:i*4+4], math.Float32bits(float32(int32(q+bias))*0.25)^mask)
		}
		dst, index = dst[len(out):], index+len(quarters)
	}
}

func (t Term) addTo(sums []uint32, index int) {
	position, step := t.Start+uint64(index), uint32(t.Step)
	switch {
	case step == 0:
	case t.Period == 0:
		for i, x := 0, position*stride; i < len(sums); i, x = i+1, x+stride {
			sums[i] += uint32(scramble(x)>>42) * step
		}
	default:
		for position %= t.Period; len(sums) > 0; position = 0 {
			run := sums[:min(len(sums), int(t.Period-position))]
			for i, value := 0, uint32(position)*step; i < len(run); i, value = i+1, value+step {
				run[i] += value
			}
			sums = sums[len(run):]
		}
	}
}
