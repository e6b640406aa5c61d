package probes

import (
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

const (
	// linkBytes is long enough on Gen5 for a copy's fixed cost to be about 1% of it.
	linkBytes = 16 * mib
	// trainingTries gives a link that was saving power time to come up.
	trainingTries = 4

	latencyBytes = mib
	latencyReads = 512
)

// hostLink measures the link between host and GPU in each way that it is used, and checks how it trained.
func hostLink(t *trial, gpu *lane) {
	second := t.lane(gpu.Rig, secondQueue)
	size := gpu.scaled(linkBytes)
	part := size / 16 * 5 // a copy and its counterflow, of twice the size, share the memory of one
	up := func(path verdict.Path, l *lane, size int) route {
		return route{path: path, from: end{l, device.Pinned}, to: end{l, device.OnDevice}, size: size, mover: l}
	}
	down := func(path verdict.Path, l *lane, size int) route {
		return route{path: path, from: end{l, device.OnDevice}, to: end{l, device.Pinned}, size: size, mover: l}
	}
	link := watchedLink{gpu: gpu, slot: gpu.Sensor.Slot()}
	h2d, d2h := up(verdict.H2D, gpu, size), down(verdict.D2H, gpu, size)
	h2d.underLoad = link.sample
	h2dKernel, d2hKernel := up(verdict.H2DKernel, gpu, size), down(verdict.D2HKernel, gpu, size)
	h2dKernel.byKernel, d2hKernel.byKernel = true, true
	routes := []route{h2dKernel, d2h, d2hKernel}
	if t.full() {
		h2dPageable, d2hPageable := up(verdict.H2DPageable, gpu, size), down(verdict.D2HPageable, gpu, size)
		h2dPageable.from.kind, d2hPageable.to.kind = device.Pageable, device.Pageable
		routes = append(routes, h2dPageable, d2hPageable)
	}

	t.judge(link.slowShare(), gpu.Disturbed, func() {
		for range trainingTries {
			measured := t.measure(h2d)
			t.publish(verdict.H2D, measured, link.limit())
			if measured == (rate{}) || !link.downtrained() {
				break
			}
		}
		for _, r := range routes {
			t.publish(r.path, t.measure(r), link.limit())
		}
		// Each direction also carries the other's requests, so the link's rate is no limit that applies.
		t.publish(verdict.H2DBidir, t.measureAgainst(up(verdict.H2DBidir, gpu, part), down("", second, 2*part)), 0)
		t.publish(verdict.D2HBidir, t.measureAgainst(down(verdict.D2HBidir, gpu, part), up("", second, 2*part)), 0)
		hostReadLatency(t, gpu)
	})
	link.conclude(t)
}

// hostReadLatency times a kernel's reads of host memory, each of which waits for the one before.
func hostReadLatency(t *trial, gpu *lane) {
	defer t.scope()()
	t.path = verdict.HostRead
	size := min(latencyBytes, gpu.scaled(linkBytes))
	host, p := gpu.buffer(device.Pinned, size+samplesPerPath*guardBytes), t.pattern()
	gpu.fill(host, p)
	offset := guardBytes
	t.publishLatency(verdict.HostRead, t.sample(latencyReads, func() func() float64 {
		c := check{
			label: t.label, leg: verdict.HostToDevice, words: latencyReads, bytes: latencyReads * 4,
			region: host.whole.Slice(offset, size), image: kernels.Image{Pattern: p.Skip(offset), To: size},
		}
		offset += guardBytes
		return gpu.time(func() { gpu.launch(device.Chase{Verify: gpu.submitToGPU(c), Steps: latencyReads}) })
	}))
}

// watchedLink is the best state in which a PCIe link has been seen under load.
type watchedLink struct {
	gpu     *lane
	slot    node.Slot
	current node.Link
}

func (w *watchedLink) sample() { w.current = w.current.Max(w.gpu.Sensor.Link()) }

// expected is unknown if the link cannot be read, or is not the GPU's way to its host.
func (w *watchedLink) expected() node.Link {
	if !w.current.Known() {
		return node.Link{}
	}
	return w.slot.Expect(w.gpu.t.DeclaredLink, w.gpu.BestLink.Max(w.current))
}

func (w *watchedLink) downtrained() bool { return w.current.Below(w.expected()) }

func (w *watchedLink) limit() float64 {
	if !w.expected().Known() {
		return 0
	}
	return w.expected().Min(w.slot.Uplink).Rate()
}

// slowShare is lower where a VM hides the slot: the GPUs of other VMs are hidden
// too, and one of them on the same uplink leaves a sound card under half of it.
func (w *watchedLink) slowShare() float64 {
	if w.slot.Port.Known() || w.gpu.t.DeclaredLink.Known() {
		return half
	}
	return 1.0 / 3
}

func (w *watchedLink) conclude(t *trial) {
	switch {
	case t.light:
		t.score.Unjudged = append(t.score.Unjudged, verdict.LinkDowntrained)
	case w.expected().Known():
		t.score.Link = &verdict.Link{Current: w.current, Expected: w.expected()}
		if w.downtrained() {
			t.score.degraded = verdict.Problemf(verdict.LinkDowntrained, "the PCIe link runs at %v under load, and should reach %v", w.current, w.expected())
		}
	}
}
