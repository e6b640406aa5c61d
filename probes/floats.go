package probes

import (
	"encoding/binary"
	"math"
	"sync"

	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

// ramp is (i mod period) × quarters / 4, for element i of a buffer's data.
func ramp(period, quarters uint64) kernels.Term {
	return kernels.Term{Start: period - guardBytes/4%period, Period: period, Step: quarters}
}

// seededFloats are finite and small enough that any two add up exactly.
func (t *trial) seededFloats() kernels.Term { return kernels.Term{Start: t.next(), Step: 1} }

func floats(term kernels.Term) kernels.Pattern { return kernels.Pattern{Kind: kernels.Floats, A: term} }

// sumOf adds up the float32 data of a host buffer. Wrong data that is not finite adds nothing.
func sumOf(b buffer) (total float64) {
	data := b.data().Host
	var mutex sync.Mutex
	inPieces(len(data), func(from, to int) {
		var sum float64
		for rest := data[from:to]; len(rest) >= 4; rest = rest[4:] {
			const exponent = 0xff << 23
			if bits := binary.LittleEndian.Uint32(rest); bits&exponent != exponent {
				sum += float64(math.Float32frombits(bits))
			}
		}
		mutex.Lock()
		defer mutex.Unlock()
		total += sum
	})
	return total
}
