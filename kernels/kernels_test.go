package kernels

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnyPartOfAnImageIsThatPartOfTheWhole(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for _, pattern := range []Pattern{{Seed: 5}, {Kind: Floats, A: Term{3, 997, 1}, B: Term{9, 0, 1}}, {Kind: Constant, Seed: 7}, {Kind: Text}} {
		for range 100 {
			whole := make([]byte, 1024*VectorBytes)
			from, at := random.IntN(len(whole)), random.IntN(1024)*VectorBytes
			image := Image{pattern, from, from + random.IntN(len(whole)-from), byte(random.IntN(2) * 255), 0x33}
			image.Render(whole, 0)
			part := make([]byte, len(whole)-at)
			image.Render(part, at)
			require.Equal(t, whole[at:], part)
			require.Equal(t, Tally{Checked: uint64(len(part) / 4)}, image.Compare(part, at))

			wrong, bit := random.IntN(len(part)), random.IntN(8)
			part[wrong] ^= 1 << bit
			require.Equal(t, Tally{
				Checked: uint64(len(part) / 4), Mismatches: 1, Bits: 1 << (wrong%4*8 + bit),
				First: []Sample{{(at + wrong) / 4, binary.LittleEndian.Uint32(part[wrong/4*4:])}},
			}, image.Compare(part, at))
		}
	}
}

func TestBitsDoNotRepeat(t *testing.T) {
	data, seen := make([]byte, 1<<20), map[uint64]bool{}
	Image{}.Render(data, 0)
	for ; len(data) > 0; data = data[8:] {
		seen[binary.LittleEndian.Uint64(data)] = true
	}
	require.Len(t, seen, 1<<17)
}

func TestSeededFloatsAddUpExactly(t *testing.T) {
	a, b := Term{Start: 1, Step: 1}, Term{Start: 1 << 50, Step: 1}
	value := func(p Pattern, i int) float64 { return float64(math.Float32frombits(Image{Pattern: p}.Word(i))) }
	for i := range 10_000 {
		require.InDelta(t, value(Pattern{Kind: Floats, A: a}, i)+value(Pattern{Kind: Floats, A: b}, i)+0.5, value(Pattern{Floats, 2, a, b}, i), 0)
	}
}

func TestPTXRunsOnVoltaWithoutAStack(t *testing.T) {
	require.Contains(t, PTX, ".version 6.3\n.target sm_70")
	require.NotContains(t, PTX, ".local")
	require.Len(t, regexp.MustCompile(`\.entry (fill|verify|chase|move|add_half|vadd|mail|delay)\(`).FindAllString(PTX, -1), 8)
	require.NotEmpty(t, Cubin(9))
	require.Empty(t, Cubin(99))
}

func BenchmarkImage(b *testing.B) {
	data := make([]byte, 1<<20)
	for name, pattern := range map[string]Pattern{"bits": {}, "ramp": {Kind: Floats, A: Term{0, 1024, 1}}, "floats": {Kind: Floats, A: Term{Step: 1}}, "constant": {Kind: Constant}} {
		image := Image{Pattern: pattern, To: len(data)}
		for step, work := range map[string]func(){
			"copy (the limit)": func() { copy(data, data[len(data)/2:]); copy(data[len(data)/2:], data) },
			"poison":           func() { image.Inverted().Render(data, 0) },
			"compare":          func() { image.Compare(data, 0) },
		} {
			b.Run(name+"/"+step, func(b *testing.B) {
				image.Render(data, 0)
				b.SetBytes(int64(len(data)))
				for b.Loop() {
					work()
				}
			})
		}
	}
}
