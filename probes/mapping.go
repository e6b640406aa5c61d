package probes

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

const (
	mappingBytes, fullMappingBytes = 320 * kib, 2 * mib
	// shiftRoom is more than any shift.
	shiftRoom    = 4 * kib
	latencyWords = 32
)

// shift is where a transfer starts, in the mapping and in host memory.
type shift struct{ mapped, host int }

var (
	shifts     = []shift{{0, 0}, {1, 0}, {0, 1}, {20, 0}, {20, 20}}
	fullShifts = []shift{{2, 3}, {7, 7}, {15, 16}, {33, 1}, {63, 64}, {4095, 5}}
)

// gdrcopy checks CPU reads and writes of device memory that libgdrapi has mapped.
func gdrcopy(t *trial, gpu *lane) { checkMapping(t, gpu, device.GDRCopy) }

// bar makes the same checks on memory that Vulkan has mapped.
func bar(t *trial, gpu *lane) { checkMapping(t, gpu, device.Vulkan) }

// access is one of a mapping's methods.
type access func(offset int, data []byte) (time.Duration, error)

// window is mapped memory, with host buffers for what goes in and what comes out.
type window struct {
	gpu             *lane
	mapping         device.Mapping
	mapped, in, out buffer
	// piece is the size of each access, or 0 for one access.
	piece int
}

func checkMapping(t *trial, gpu *lane, via device.Mapper) {
	total, allShifts := mappingBytes, shifts
	if t.full() {
		total, allShifts = fullMappingBytes, slices.Concat(shifts, fullShifts)
	}
	mapping, err := gpu.device.Map(via, total)
	if err != nil {
		t.fail(err)
		return
	}
	t.release.Push(mapping.Close)
	size := total - 2*guardBytes
	whole := window{
		gpu: gpu, mapping: mapping, mapped: t.guard(mapping.Mem(), size),
		in: gpu.buffer(device.Pinned, size), out: gpu.buffer(device.Pinned, size),
	}

	if !t.ok() {
		return
	}

	for _, s := range allShifts {
		// The length ends off a boundary too.
		w := whole.part(s, size-shiftRoom-s.mapped%7)
		check := func(name string, steps func(kernels.Pattern)) {
			t.note = fmt.Sprintf("%s, at offset %d of the mapping and %d of host memory", name, s.mapped, s.host)
			steps(t.pattern())
			t.score.count("checks_right", t.settle())
		}
		check("CPU stores, driver read", func(p kernels.Pattern) {
			w.write(mapping.Store, p)
			gpu.transfer(w.out, w.mapped, p)
		})
		check("mapper write, driver read", func(p kernels.Pattern) {
			w.write(mapping.Write, p)
			gpu.transfer(w.out, w.mapped, p)
		})
		check("mapper write, mapper read", func(p kernels.Pattern) {
			w.write(mapping.Write, p)
			w.read(p)
		})
		check("driver write, mapper read", func(p kernels.Pattern) {
			gpu.fill(w.in, p)
			gpu.transfer(w.mapped, w.in, p)
			gpu.sync()
			w.read(p)
		})
	}

	t.note = ""
	words := whole.part(shift{}, latencyWords*4)
	words.piece = 4
	t.judge(half, gpu.Disturbed, func() {
		t.publish(verdict.BARWrite, whole.timeWrites(size), 0)
		t.publish(verdict.BARRead, whole.timeReads(size), 0)
		t.publishLatency(verdict.BARWrite, words.timeWrites(latencyWords))
		t.publishLatency(verdict.BARRead, words.timeReads(latencyWords))
	})
}

func (w window) part(s shift, size int) window {
	w.mapped, w.in, w.out = w.mapped.part(s.mapped, size), w.in.part(s.host, size), w.out.part(s.host, size)
	return w
}

// each makes the accesses that cover the window, and returns their time.
func (w window) each(move access, data []byte) (seconds func() float64) {
	t := w.gpu.t
	start, piece := int(w.mapped.data().Addr-w.mapping.Mem().Addr), w.piece
	if piece == 0 {
		piece = len(data)
	}
	var total time.Duration
	for at := 0; at < len(data) && t.ok(); at += piece {
		took, err := move(start+at, data[at:at+piece])
		t.fail(err)
		total += took
	}
	return total.Seconds
}

// write sends a pattern through the mapping, and has a kernel check that it arrived.
func (w window) write(move access, p kernels.Pattern) (seconds func() float64) {
	w.gpu.poison(w.mapped, p)
	// On this core alone: a source in other cores' caches would halve the rate.
	w.in.holding(p).Render(w.in.whole.Host, 0)
	w.gpu.sync()
	seconds = w.each(move, w.in.data().Host)
	w.gpu.verify(verdict.CPUToBAR, w.mapped, p)
	return seconds
}

// read fetches the pattern that the mapped memory holds.
func (w window) read(p kernels.Pattern) (seconds func() float64) {
	w.out.holding(p).Inverted().Render(w.out.whole.Host, 0)
	seconds = w.each(w.mapping.Read, w.out.data().Host)
	w.gpu.verify(verdict.BARToCPU, w.out, p)
	return seconds
}

func (w window) timeWrites(units int) rate {
	t := w.gpu.t
	t.path = verdict.BARWrite
	return t.sample(units, func() func() float64 { return w.write(w.mapping.Write, t.pattern()) })
}

func (w window) timeReads(units int) rate {
	t := w.gpu.t
	t.path = verdict.BARRead
	return t.sample(units, func() func() float64 {
		p := t.pattern()
		w.gpu.fill(w.mapped, p)
		w.gpu.sync()
		return w.read(p)
	})
}
