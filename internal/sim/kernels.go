package sim

import (
	"encoding/binary"
	"math"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

// hostReadLatency is the time that a kernel takes to read a word of host memory.
const hostReadLatency nanoseconds = 1200

// launch is a kernel that is being queued.
type launch struct {
	*context
	cost    nanoseconds
	illegal bool
}

// access returns memory as a kernel sees it, and charges for the time to stream it.
func (l *launch) access(m device.Mem) []byte {
	data, owner, valid := l.resolve(m, m.Len)
	if !valid || m.Kind == device.Pageable || owner != nil && owner.gpu != l.gpu && !l.peers[owner.id] {
		l.illegal = true
		return nil
	}
	const belowCopyEngine = 0.94
	if owner != nil && owner.gpu == l.gpu {
		l.cost += moving(m.Len, 2*l.rate(owner, owner))
	} else {
		l.cost += moving(m.Len, belowCopyEngine*l.rate(owner, l.context))
	}
	return data
}

func (c *context) Launch(s device.Stream, kernel device.Kernel) error {
	return c.call("cuLaunchKernel", func() device.Code {
		l := &launch{context: c}
		effect := l.compile(kernel)
		if l.illegal {
			// As on hardware, the launch succeeds and the context dies.
			c.fatal = device.IllegalAddress
			return 0
		}
		c.enqueue(c.stream(s), &operation{cost: l.cost, effect: effect})
		return 0
	})
}

func (l *launch) compile(kernel device.Kernel) func() {
	switch k := kernel.(type) {
	case device.Fill:
		dst := l.access(k.Dst)
		return func() { k.Image.Render(dst, 0) }
	case device.Verify:
		src, report := l.access(k.Src), l.access(k.Report)
		return func() { kernels.Report(report).Write(k.Token, k.Image.Compare(src, 0)) }
	case device.Chase:
		src, report := l.access(k.Src), l.access(k.Report)
		l.cost = nanoseconds(k.Steps) * hostReadLatency
		return func() { kernels.Report(report).Write(k.Token, chase(src, k.Image, k.Steps)) }
	case device.Move:
		dst, src := l.access(k.Dst), l.access(k.Src.Slice(0, k.Dst.Len))
		if l.gpu.ZeroPeerReads && k.Src.Kind == device.OnDevice && k.Src.Owner != l.id {
			return func() { clear(dst) }
		}
		return func() { copy(dst, src) }
	case device.AddHalf:
		dst, src := l.access(k.Dst), l.access(k.Src)
		return func() {
			for i := 0; i < len(dst); i += 4 {
				putFloat(dst[i:], float(src[i:])+0.5)
			}
		}
	case device.Add:
		sum, a, b, blockSMs := l.access(k.Sum), l.access(k.A), l.access(k.B), l.access(k.BlockSMs)
		return func() {
			for i := 0; i < len(sum); i += 4 {
				putFloat(sum[i:], float(a[i:])+float(b[i:]))
				block := i / 4 / kernels.BlockThreads
				binary.LittleEndian.PutUint32(blockSMs[block*4:], uint32(block%sms))
			}
		}
	case device.Mail:
		dst := l.access(k.Dst)
		return func() { copy(dst, kernels.Message) }
	case device.Delay:
		l.cost = nanoseconds(k.For)
	}
	return nil
}

func chase(data []byte, image kernels.Image, steps int) kernels.Tally {
	tally, vector := kernels.Tally{Checked: uint64(steps)}, 0
	for step := range steps {
		actual := binary.LittleEndian.Uint32(data[vector*kernels.VectorBytes:])
		var read kernels.Tally
		read.Note(vector*4, actual, image.Word(vector*4))
		tally.Add(read)
		vector = (int(actual) + step) & (len(data)/kernels.VectorBytes - 1)
	}
	return tally
}

func float(b []byte) float32       { return math.Float32frombits(binary.LittleEndian.Uint32(b)) }
func putFloat(b []byte, f float32) { binary.LittleEndian.PutUint32(b, math.Float32bits(f)) }
