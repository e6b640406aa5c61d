package probes

import (
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

// end is where a route starts or stops: a kind of memory, and the lane that fills or checks it.
type end struct {
	lane *lane
	kind device.Kind
}

// route is a copy to be timed.
type route struct {
	path     verdict.Path
	from, to end
	size     int
	// mover makes the copy: with a kernel if byKernel is set, and with a copy engine if not.
	mover    *lane
	byKernel bool
	// underLoad, if set, is called while each copy is in flight.
	underLoad func()
}

// flow is a route with its buffers. Each copy starts one step further into the
// source, so its data is new at every position without the source being written again.
type flow struct {
	route
	source, dst buffer
	pattern     kernels.Pattern
	copies      int
}

func (t *trial) newFlow(r route) *flow {
	f := &flow{route: r, pattern: t.pattern()}
	f.source = r.from.lane.buffer(r.from.kind, r.size+samplesPerPath*guardBytes)
	f.dst = r.to.lane.buffer(r.to.kind, r.size)
	if r.from.kind == device.Pinned {
		// Data that the CPU wrote would sit in its caches, and reach the GPU a third slower.
		r.from.lane.launch(device.Fill{Dst: f.source.whole, Image: f.source.holding(f.pattern)})
	} else {
		r.from.lane.fill(f.source, f.pattern)
	}
	return f
}

func (f *flow) expected() kernels.Pattern { return f.pattern.Skip(f.copies * guardBytes) }

func (f *flow) poison() { f.to.lane.poison(f.dst, f.expected()) }

func (f *flow) move() {
	src := f.source.part(f.copies*guardBytes, f.size)
	if f.byKernel {
		f.mover.launch(device.Move{Dst: f.dst.data(), Src: src.data()})
	} else {
		f.mover.copy(f.dst, src)
	}
}

func (f *flow) verify() {
	l := f.to.lane
	_, leg := direction(f.dst.whole, f.source.whole)
	c := l.t.checkOf(leg, f.dst, f.dst.holding(f.expected()))
	if f.source.kind() == device.Pinned {
		c.cause = new(l.t.checkOf(verdict.DeviceToHost, f.source, f.source.holding(f.pattern)))
	}
	// The CPU checks the first copy into pinned memory, which proves that the GPU's
	// view of it is the host's. A kernel checks the rest, many times faster.
	if f.dst.kind() == device.Pinned && f.copies > 0 {
		l.launch(l.submitToGPU(c))
	} else {
		l.submit(c)
	}
	f.copies++
}

// measure times verified copies on a route.
func (t *trial) measure(r route) rate {
	defer t.scope()()
	t.path = r.path
	f := t.newFlow(r)
	return t.sample(r.size, func() func() float64 {
		f.poison()
		if r.from.lane != r.to.lane {
			t.syncAll()
		}
		seconds := r.mover.time(f.move)
		if r.underLoad != nil {
			r.underLoad()
		}
		if r.mover != r.to.lane {
			r.mover.sync()
		}
		f.verify()
		return seconds
	})
}

// measureAgainst times a route while a longer copy runs on another lane.
func (t *trial) measureAgainst(r, counter route) rate {
	defer t.scope()()
	t.path = r.path
	f, against := t.newFlow(r), t.newFlow(counter)
	return t.sample(r.size, func() func() float64 {
		f.poison()
		against.poison()
		t.syncAll()
		seconds := r.mover.time(func() {
			counter.mover.wait(r.mover.q.start)
			against.move()
			f.move()
		})
		t.syncAll()
		f.verify()
		against.verify()
		return seconds
	})
}
