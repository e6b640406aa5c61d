package probes

import (
	"fmt"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// matrix is the memory between which copyAPI copies.
type matrix struct {
	pinned, pageable buffer
	onDevice         [2]buffer
}

func newMatrix(gpu *lane, size int) matrix {
	size += offsetRoom
	return matrix{
		gpu.buffer(device.Pinned, size), gpu.buffer(device.Pageable, size),
		[2]buffer{gpu.buffer(device.OnDevice, size), gpu.buffer(device.OnDevice, size)},
	}
}

// calls lists the generic call and a route's own, each blocking and on a stream.
func calls(route device.Route) []device.Call {
	all := []device.Call{{Blocking: true}, {}}
	if route != device.Generic {
		all = append(all, device.Call{Route: route, Blocking: true}, device.Call{Route: route})
	}
	return all
}

// cases lists each call with each pair of memory kinds that it takes.
func (m matrix) cases() (cases []copyCase) {
	for _, ends := range [][2]buffer{
		{m.pinned, m.onDevice[0]}, {m.pageable, m.onDevice[0]},
		{m.onDevice[0], m.pinned}, {m.onDevice[0], m.pageable},
		{m.onDevice[0], m.onDevice[1]},
		{m.pinned, m.pageable}, {m.pageable, m.pinned},
	} {
		route, _ := direction(ends[1].whole, ends[0].whole)
		for _, call := range calls(route) {
			cases = append(cases, copyCase{call: call, src: ends[0], dst: ends[1]})
		}
	}
	return cases
}

// copyCase is one call between two buffers.
type copyCase struct {
	call     device.Call
	dst, src buffer
	remark   string
}

// at narrows the case to a size, at offsets into its buffers.
func (c copyCase) at(dstOffset, srcOffset, size int) copyCase {
	c.dst, c.src = c.dst.part(dstOffset, size), c.src.part(srcOffset, size)
	if dstOffset != 0 || srcOffset != 0 {
		c.remark += fmt.Sprintf(", from offset %d to offset %d", srcOffset, dstOffset)
	}
	return c
}

func (c copyCase) String() string {
	return fmt.Sprintf("%v of %d bytes, %v to %v%s", c.call, c.dst.size, c.src.kind(), c.dst.kind(), c.remark)
}

func (c copyCase) run(l *lane) { c.runBetween(l, l) }

func (c copyCase) runBetween(from, to *lane) {
	t, p := from.t, from.t.pattern()
	t.note = c.String()
	from.fill(c.src, p)
	to.poison(c.dst, p)
	if from != to {
		to.sync()
	}
	from.copyWith(c.call, c.dst.data(), c.src.data())
	if from != to {
		from.sync()
	}
	_, leg := direction(c.dst.whole, c.src.whole)
	to.verify(leg, c.dst, p)
	c.settle(t)
}

// runHalf copies the first half of a full source. The destination's other half is checked as guard.
func (c copyCase) runHalf(l *lane) {
	c.dst.size /= 2
	c.remark += ", half of the buffer"
	c.run(l)
}

func (c copyCase) runOntoItself(l *lane) {
	t, p := l.t, l.t.pattern()
	t.note = c.String() + ", onto itself"
	l.fill(c.src, p)
	l.copyWith(c.call, c.src.data(), c.src.data())
	l.verify(verdict.DeviceToDevice, c.src, p)
	c.settle(t)
}

func (c copyCase) settle(t *trial) {
	t.score.count("copies_right", t.settle())
	if t.err != nil && !t.errNamed {
		problem := verdict.ProblemOf(t.err)
		t.err, t.errNamed = verdict.Problemf(problem.Reason, "%s: %s", t.note, problem.Detail), true
	}
}
