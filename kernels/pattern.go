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
	x *= 0x9e3779b97f4a7c15
	x = (x ^ x>>32) * 0xd6e8feb86659fd93
	return x ^ x>>32
}

// Skip returns the Bits pattern that starts a multiple of 8 bytes into p.
func (p Pattern) Skip(bytes int) Pattern {
	p.Seed += uint64(bytes / 8)
	return p
}

// render writes the pattern from byte offset at. Both at and len(dst) are multiples of VectorBytes.
func (p Pattern) render(dst []byte, at int) {
	switch p.Kind {
	case Bits:
		for x := p.Seed + uint64(at/8); len(dst) >= 16; x, dst = x+2, dst[16:] {
			binary.LittleEndian.PutUint64(dst, Mix(x))
			binary.LittleEndian.PutUint64(dst[8:], Mix(x+1))
		}
	case Floats:
		p.renderFloats(dst, at/4)
	case Constant:
		for ; len(dst) >= 8; dst = dst[8:] {
			binary.LittleEndian.PutUint64(dst, uint64(uint32(p.Seed))*(1<<32+1))
		}
	case Text:
		var text [textPeriod]byte
		copy(text[:], Message)
		for i := range dst {
			dst[i] = text[(at+i)%textPeriod]
		}
	}
}

func (p Pattern) renderFloats(dst []byte, index int) {
	for len(dst) > 0 {
		var batch [1024]uint32
		quarters := batch[:min(len(batch), len(dst)/4)]
		p.A.addTo(quarters, index)
		p.B.addTo(quarters, index)
		for i, q := range quarters {
			binary.LittleEndian.PutUint32(dst[i*4:], math.Float32bits(float32(int32(q+uint32(p.Seed)))*0.25))
		}
		dst, index = dst[len(quarters)*4:], index+len(quarters)
	}
}

func (t Term) addTo(sums []uint32, index int) {
	position := t.Start + uint64(index)
	switch {
	case t.Step == 0:
	case t.Period == 0:
		for i := range sums {
			sums[i] += uint32(Mix(position+uint64(i)) >> 42 * t.Step)
		}
	default:
		position %= t.Period
		for i := range sums {
			sums[i] += uint32(position * t.Step)
			if position++; position == t.Period {
				position = 0
			}
		}
	}
}
