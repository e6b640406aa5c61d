package probes

import (
	"runtime"
	"sync"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

// guardBytes lie on each side of a buffer's data, to catch overruns.
const guardBytes = 4 * kib

// buffer is data between two guards. Pattern offsets count from the first guard.
type buffer struct {
	whole device.Mem
	size  int
	// guardMask differs between buffers, so that an overrun from one guard into another shows.
	guardMask byte
}

func guarded(size int) int { return device.RoundUp(size+2*guardBytes, kernels.VectorBytes) }

func (b buffer) data() device.Mem { return b.whole.Slice(guardBytes, b.size) }

func (b buffer) kind() device.Kind { return b.whole.Kind }

// part returns a smaller buffer, with guards of its own, that starts offset bytes further on.
func (b buffer) part(offset, size int) buffer {
	return buffer{b.whole.Slice(offset, guarded(size)), size, b.guardMask}
}

// holding is the buffer's content once its data is the pattern.
func (b buffer) holding(p kernels.Pattern) kernels.Image {
	return kernels.Image{Pattern: p, From: guardBytes, To: guardBytes + b.size, Outside: b.guardMask}
}

// inPieces shares CPU work on a range between cores, in pieces that are whole vectors.
func inPieces(length int, work func(from, to int)) {
	const minPiece, maxPieces = 256 * kib, 16
	pieces := min(length/minPiece, maxPieces, runtime.GOMAXPROCS(0))
	step := device.RoundUp(length/max(pieces, 1)+1, kernels.VectorBytes)
	var others sync.WaitGroup
	for from := step; from < length; from += step {
		others.Go(func() { work(from, min(from+step, length)) })
	}
	work(0, min(step, length))
	others.Wait()
}

func renderOnCPU(data []byte, image kernels.Image) {
	inPieces(len(data), func(from, to int) { image.Render(data[from:to], from) })
}

// compareOnCPU starts with the last element of the data, which a copy that is still under way writes last.
func compareOnCPU(data []byte, image kernels.Image) kernels.Tally {
	last := max(image.To-1, 0) / kernels.VectorBytes * kernels.VectorBytes
	tally := image.Compare(data[last:], last)
	var mutex sync.Mutex
	inPieces(last, func(from, to int) {
		part := image.Compare(data[from:to], from)
		mutex.Lock()
		defer mutex.Unlock()
		tally.Add(part)
	})
	return tally
}
