package kernels

import (
	"cmp"
	"encoding/binary"
	"slices"
)

const (
	// Samples is how many wrong words a checker keeps: those with the lowest offsets.
	Samples = 4
	// TallySlots is how many checking kernels a context can have in flight.
	TallySlots = 256
	// ReportBytes is the size of a Report.
	ReportBytes = 8 * (4 + Samples)
)

// Tally is what a checker found, counted in 32-bit words.
type Tally struct {
	Checked, Mismatches uint64
	Bits                uint32 // set where any word differed
	First               []Sample
}

// Sample is a wrong word.
type Sample struct {
	Index  int
	Actual uint32
}

// Note counts a word if it is wrong.
func (t *Tally) Note(index int, actual, wanted uint32) {
	if actual == wanted {
		return
	}
	t.Mismatches++
	t.Bits |= actual ^ wanted
	if len(t.First) < Samples {
		t.First = append(t.First, Sample{index, actual})
	}
}

// Add takes in the tally of another part of the same region.
func (t *Tally) Add(part Tally) {
	t.Checked += part.Checked
	t.Mismatches += part.Mismatches
	t.Bits |= part.Bits
	t.First = append(t.First, part.First...)
	slices.SortFunc(t.First, func(a, b Sample) int { return cmp.Compare(a.Index, b.Index) })
	t.First = t.First[:min(len(t.First), Samples)]
}

// Report is a Tally as a kernel leaves it in host memory, with the token that
// the kernel was launched with as proof that it ran.
type Report []byte

// Read decodes the report.
func (r Report) Read() (token uint64, t Tally) {
	field := func(i int) uint64 { return binary.LittleEndian.Uint64(r[i*8:]) }
	t = Tally{Checked: field(1), Mismatches: field(2), Bits: uint32(field(3))}
	for i := range Samples {
		if key := field(4 + i); key != 0 {
			t.First = append(t.First, Sample{int(^key >> 32), uint32(^key)})
		}
	}
	return field(0), t
}

// Write encodes the report as a kernel does.
func (r Report) Write(token uint64, t Tally) {
	fields := [ReportBytes / 8]uint64{token, t.Checked, t.Mismatches, uint64(t.Bits)}
	for i, s := range t.First {
		fields[4+i] = ^(uint64(s.Index)<<32 | uint64(s.Actual))
	}
	for i, field := range fields {
		binary.LittleEndian.PutUint64(r[i*8:], field)
	}
}
