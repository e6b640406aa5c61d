package probes

import (
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

// lane is a trial's use of one stream.
type lane struct {
	*Rig
	t     *trial
	q     *queue
	dirty bool // work is queued
}

func (t *trial) lane(rig *Rig, queueIndex int) *lane {
	q, err := rig.queue(queueIndex)
	t.fail(err)
	l := &lane{Rig: rig, t: t, q: q}
	t.lanes = append(t.lanes, l)
	return l
}

// buffer allocates until the end of the scope. After an error it has no memory, and no step touches it.
func (l *lane) buffer(kind device.Kind, size int) buffer {
	if !l.t.ok() {
		return buffer{size: size}
	}
	whole, free, err := l.alloc(kind, guarded(size))
	if err != nil {
		l.t.fail(err)
		return buffer{size: size}
	}
	l.t.release.Push(free)
	return l.t.guard(whole, size)
}

// guard makes a buffer of memory that has room for guards.
func (t *trial) guard(whole device.Mem, size int) buffer {
	t.guards = t.guards%255 + 1
	return buffer{whole, size, t.guards}
}

func (l *lane) enqueue(work func(device.Stream) error) {
	if l.t.ok() {
		l.dirty = true
		l.t.fail(work(l.q.stream))
	}
}

func (l *lane) launch(kernel device.Kernel) {
	l.enqueue(func(s device.Stream) error { return l.device.Launch(s, kernel) })
}

func (l *lane) record(event device.Event) {
	l.enqueue(func(s device.Stream) error { return l.device.Record(s, event) })
}

func (l *lane) wait(event device.Event) {
	l.enqueue(func(s device.Stream) error { return l.device.Wait(s, event) })
}

func (l *lane) sync() {
	if l.dirty {
		l.dirty = false
		l.t.fail(l.device.Sync(l.q.stream))
	}
}

func (l *lane) enablePeer(peer *lane) {
	if l.t.ok() {
		l.t.fail(l.device.EnablePeer(peer.device.Context()))
	}
}

// paint writes an image: the CPU paints host memory at once, and a kernel the rest.
func (l *lane) paint(b buffer, image kernels.Image) {
	if b.kind() == device.OnDevice {
		l.launch(device.Fill{Dst: b.whole, Image: image})
	} else if l.t.ok() {
		renderOnCPU(b.whole.Host, image)
	}
}

// fill makes a buffer the source of a pattern. Device memory is verified, so that its faults are not a copy's.
func (l *lane) fill(b buffer, p kernels.Pattern) {
	l.paint(b, b.holding(p))
	if b.kind() == device.OnDevice {
		l.verify(verdict.Kernel, b, p)
	}
}

// poison makes every bit of a destination differ from the pattern that it is about to get.
func (l *lane) poison(b buffer, p kernels.Pattern) {
	image := b.holding(p).Inverted()
	// The GPU writes large pinned buffers several times faster than a core does.
	if b.kind() == device.Pinned && b.size >= mib {
		l.launch(device.Fill{Dst: b.whole, Image: image})
		return
	}
	l.paint(b, image)
}

// direction returns the driver's own route between two kinds of memory, and the leg that it is.
func direction(dst, src device.Mem) (device.Route, verdict.Leg) {
	switch toDevice, fromDevice := dst.Kind == device.OnDevice, src.Kind == device.OnDevice; {
	case toDevice && fromDevice && dst.Owner != src.Owner:
		return device.Peer, verdict.Peer
	case toDevice && fromDevice:
		return device.DtoD, verdict.DeviceToDevice
	case toDevice:
		return device.HtoD, verdict.HostToDevice
	case fromDevice:
		return device.DtoH, verdict.DeviceToHost
	}
	return device.Generic, verdict.HostToHost
}

// copy queues a copy of a buffer's data on a copy engine.
func (l *lane) copy(dst, src buffer) {
	route, _ := direction(dst.whole, src.whole)
	l.copyWith(device.Call{Route: route}, dst.data(), src.data())
}

// copyWith makes a copy that follows the lane's earlier work and precedes its later work.
// It waits for a blocking call only where the driver says that one may return early.
func (l *lane) copyWith(call device.Call, dst, src device.Mem) {
	if call.Blocking || dst.Kind != device.OnDevice && src.Kind != device.OnDevice {
		l.sync()
	}
	if !call.Blocking {
		l.enqueue(func(s device.Stream) error { return l.device.Copy(s, call, dst, src) })
		return
	}
	if l.t.ok() {
		l.t.fail(l.device.Copy(device.DefaultStream, call, dst, src))
	}
	if l.t.err == nil && dst.Kind == device.OnDevice && src.Kind != device.Pinned {
		l.t.fail(l.device.Sync(device.DefaultStream))
	}
}

// transfer queues a whole verified copy of a source that holds the pattern.
func (l *lane) transfer(dst, src buffer, p kernels.Pattern) {
	_, leg := direction(dst.whole, src.whole)
	l.poison(dst, p)
	l.copy(dst, src)
	l.verify(leg, dst, p)
}

// headStart keeps a stream busy while the host queues what is to be timed,
// so that the events measure the GPU and not the driver's calls.
const headStart = 50 * time.Microsecond

// time brackets queued work with events. Call the result once the lane has settled.
func (l *lane) time(work func()) (seconds func() float64) {
	l.launch(device.Delay{For: headStart})
	l.record(l.q.start)
	work()
	l.record(l.q.end)
	return func() float64 {
		elapsed, err := l.device.Elapsed(l.q.start, l.q.end)
		l.t.fail(err)
		return elapsed.Seconds()
	}
}
