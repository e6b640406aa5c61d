package probes

import (
	"fmt"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

const (
	// nvLinkBytes is the least at which a copy reaches NVLink's rate. PCIe needs less.
	nvLinkBytes, pciePeerBytes = 64 * mib, 8 * mib
	// hopDelay outlasts the host's queueing of a whole chain, so that a hop that does not wait runs too early.
	hopDelay          = 100 * time.Microsecond
	fullChainElements = 16_000_000
)

var chainElements = []int{1, 16, 1024, 524_288}

// peerCopy checks that data from one GPU reaches another whole and in order, and times three ways of sending it.
func peerCopy(t *trial, from, to *lane) {
	chains(t, from, to)

	size, limit := pciePeerBytes, min(from.Sensor.NVLinkRate(to.Identity), to.Sensor.NVLinkRate(from.Identity))
	if limit > 0 {
		size = nvLinkBytes
	}
	t.label = label{score: t.scoreFrom(from)}
	across := func(path verdict.Path, mover *lane) {
		t.publish(path, t.measure(route{
			path: path, from: end{from, device.OnDevice}, to: end{to, device.OnDevice},
			size: from.scaled(size), mover: mover, byKernel: path != verdict.PeerCopy,
		}), limit)
	}
	// Neighbours always share PCIe. They share NVLink's switches too, but those have room for all.
	disturbed := func(slow bool) bool { return (slow || limit == 0) && from.Disturbed(slow) }
	t.judge(half, disturbed, func() {
		across(verdict.PeerCopy, from)
		across(verdict.PeerWrite, from)
		across(verdict.PeerRead, to)
	})
}

// peerCopyWithin runs the chains between two contexts of one GPU.
func peerCopyWithin(t *trial, gpu *lane) {
	sibling, err := gpu.device.Sibling()
	if err != nil {
		t.fail(err)
		return
	}
	t.release.Push(sibling.Close)
	rig, err := NewRig(sibling, gpu.Site, nil, false)
	if err != nil {
		t.fail(err)
		return
	}
	t.release.Push(rig.Close)
	other := t.lane(rig, mainQueue)
	chains(t, gpu, other)
	t.controlFailures(gpu, other)
}

func chains(t *trial, a, b *lane) {
	sizes := chainElements
	if t.full() {
		sizes = append(sizes[:len(sizes):len(sizes)], fullChainElements)
	}
	for _, elements := range sizes {
		endScope, size := t.scope(), a.scaled(elements*4)
		c := chain{
			a: a, b: b,
			first: a.buffer(device.OnDevice, size), second: b.buffer(device.OnDevice, size),
			third: a.buffer(device.OnDevice, size), host: a.buffer(device.Pinned, size),
		}
		for _, byKernel := range []bool{false, true} {
			for _, byEvents := range []bool{true, false} {
				t.scoreFrom(a).count("chains_right", c.run(t, byKernel, byEvents))
			}
		}
		endScope()
	}
}

// chain sends data from a to b, back to a, and on to the host.
type chain struct {
	a, b                       *lane
	first, second, third, host buffer
}

func (c chain) run(t *trial, byKernel, byEvents bool) bool {
	a, b, p := c.a, c.b, t.pattern()
	a.poison(c.first, p)
	b.poison(c.second, p)
	a.poison(c.third, p)
	a.poison(c.host, p)
	t.syncAll()

	ordering, handOver := "host waits", func(producer, _ *lane) { producer.sync() }
	if byEvents {
		ordering, handOver = "events", func(producer, consumer *lane) {
			producer.record(producer.q.handoff)
			consumer.wait(producer.q.handoff)
		}
	}
	// The first delay is the longer, or the two would put the hops in order by themselves.
	a.launch(device.Delay{For: 2 * hopDelay})
	a.paint(c.first, c.first.holding(p))
	firstHop, engine := verdict.PeerCopy, "copy engine"
	if byKernel {
		firstHop, engine = verdict.PeerWrite, "kernel"
		a.launch(device.Move{Dst: c.second.data(), Src: c.first.data()})
	} else {
		a.copy(c.second, c.first)
	}
	handOver(a, b)
	b.launch(device.Delay{For: hopDelay})
	b.copy(c.third, c.second)
	handOver(b, a)
	a.copy(c.host, c.third)
	a.sync()
	if !t.ok() {
		return false
	}
	landed := compareOnCPU(c.host.whole.Host, c.host.holding(p))

	// Only now are the hops verified: a check between them would order them.
	b.sync()
	note := fmt.Sprintf("%d int32, first hop by %s, ordered by %s", c.first.size/4, engine, ordering)
	t.label = label{t.scoreFrom(a), firstHop, note}
	a.verify(verdict.Kernel, c.first, p)
	b.verify(verdict.Peer, c.second, p)
	t.label = label{t.scoreFrom(b), verdict.PeerCopy, note}
	a.verify(verdict.Peer, c.third, p)
	t.label = label{t.scoreFrom(a), firstHop, note}
	readBack := t.checkOf(verdict.DeviceToHost, c.host, c.host.holding(p))
	readBack.tally = &landed
	a.submit(readBack)
	return t.settle()
}

// controlFailures repeats each failed direction through the host, to tell the link from the GPUs.
func (t *trial) controlFailures(a, b *lane) {
	for _, way := range [][2]*lane{{a, b}, {b, a}} {
		if failed := t.scoreFrom(way[0]); failed.faults > 0 && failed.Control == "" {
			failed.Control = stagedCopy(t, way[0], way[1])
		}
	}
}

func stagedCopy(t *trial, from, to *lane) verdict.Status {
	defer t.scope()()
	t.label = label{score: &score{}}
	p := t.pattern()
	src, host, dst := from.buffer(device.OnDevice, mib), from.buffer(device.Pinned, mib), to.buffer(device.OnDevice, mib)
	from.fill(src, p)
	from.transfer(host, src, p)
	from.sync()
	to.transfer(dst, host, p)
	switch {
	case t.settle():
		return verdict.Pass
	case t.err != nil:
		return verdict.Error
	}
	return verdict.Fail
}
