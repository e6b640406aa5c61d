package probes

import (
	"errors"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/undo"
	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

// Site is a GPU's situation.
type Site struct {
	Identity node.Identity
	Sensor   node.Sensor
	// BestLink is the best that the GPU's PCIe link has been seen to train to.
	BestLink node.Link
	// Light limits probes to small buffers and to integrity, for a GPU that has a tenant.
	Light bool
	// Disturbed reports whether something other than this GPU may have slowed
	// its links just now. It looks harder if they were slow.
	Disturbed func(slow bool) bool
}

// Rig is a context with what probes share on it: streams, and memory that is slow to get.
type Rig struct {
	Site
	device  device.Device
	arenas  map[device.Kind]*arena
	reports device.Mem
	queues  [kernels.TallySlots / queueSlots]*queue
	release undo.Stack
}

// arena hands out memory as a stack.
type arena struct {
	mem  device.Mem
	used int
}

// The queues of a rig. Threads use those from threadQueue on.
const (
	defaultQueue = iota
	mainQueue
	secondQueue
	threadQueue
)

// queueSlots is how many checks a queue can have in flight.
const queueSlots = 16

// queue is a stream with its events and report slots.
type queue struct {
	stream              device.Stream
	start, end, handoff device.Event
	firstSlot, checks   int
}

// NewRig prepares a context for the probes given. A rig for pairs also keeps
// device memory, since each allocation is mapped into every peer.
func NewRig(dev device.Device, site Site, planned []Probe, forPairs bool) (*Rig, error) {
	const reportBytes, slack = kernels.TallySlots * kernels.ReportBytes, mib
	r := &Rig{Site: site, device: dev, arenas: map[device.Kind]*arena{}}
	sizes := map[device.Kind]int{device.Pinned: slack}
	for _, probe := range planned {
		if !site.Light {
			sizes[device.Pinned] = max(sizes[device.Pinned], r.scaled(probe.pinnedBytes)+slack)
		}
	}
	if forPairs {
		sizes[device.OnDevice] = r.scaled(nvLinkBytes) + slack
	}
	for kind, size := range sizes {
		mem, err := dev.Alloc(kind, size)
		if err != nil {
			return nil, errors.Join(err, r.Close())
		}
		r.release.Push(func() error { return dev.Free(mem) })
		r.arenas[kind] = &arena{mem: mem}
	}
	pinned := r.arenas[device.Pinned]
	r.reports, pinned.used = pinned.mem.Slice(0, reportBytes), reportBytes
	return r, nil
}

// Close frees the rig's memory.
func (r *Rig) Close() error { return r.release.Unwind() }

// scaled fits a size to the GPU: a simulated one is small, and a tenant is spared large buffers.
func (r *Rig) scaled(bytes int) int {
	switch {
	case bytes <= mib:
		return bytes
	case r.Light:
		return mib
	}
	return bytes / r.device.Info().Shrink
}

// alloc takes memory from the arena of its kind if it fits there, and from the driver if not.
func (r *Rig) alloc(kind device.Kind, bytes int) (device.Mem, func() error, error) {
	if a := r.arenas[kind]; a != nil && a.used+bytes <= a.mem.Len {
		before := a.used
		a.used += device.RoundUp(bytes, guardBytes)
		return a.mem.Slice(before, bytes), func() error { a.used = before; return nil }, nil
	}
	mem, err := r.device.Alloc(kind, bytes)
	return mem, func() error { return r.device.Free(mem) }, err
}

func (r *Rig) queue(index int) (*queue, error) {
	if r.queues[index] != nil {
		return r.queues[index], nil
	}
	q := &queue{firstSlot: index * queueSlots}
	var err error
	if index != defaultQueue {
		if q.stream, err = r.device.NewStream(); err != nil {
			return q, err
		}
	}
	for _, event := range []*device.Event{&q.start, &q.end, &q.handoff} {
		if *event, err = r.device.NewEvent(); err != nil {
			return q, err
		}
	}
	r.queues[index] = q
	return q, nil
}
