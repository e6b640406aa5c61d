// Package probes moves data over each datapath of a GPU, and checks every byte.
package probes

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

// Probe is a test of one datapath.
type Probe struct {
	Name string
	// Timed probes measure a link that GPUs may share, so they run one at a time.
	Timed bool
	// Streams is set if the probe needs kernels on two streams to really run apart. Copies in opposite directions always do.
	Streams bool
	// Apart probes open every GPU they can see. They run last, in a worker of
	// their own, and at the standard level only when named.
	Apart bool
	// PairsFrom is the level from which the probe runs on pairs of GPUs.
	PairsFrom verdict.Level
	// NeedsPeer is set if the probe has nothing to do on a GPU that has peers.
	NeedsPeer bool

	// pinnedBytes is what the probe takes from its rig's pinned memory, at full size.
	pinnedBytes int
	onGPU       func(*trial, *lane)
	// onPair tests the direction from the first GPU to the second.
	onPair func(t *trial, from, to *lane)
}

// All lists the probes in the order in which they run.
var All = []Probe{
	{Name: "roundtrip", onGPU: roundtrip, pinnedBytes: 2 * roundtripBytes},
	{Name: "vadd", onGPU: vadd, pinnedBytes: 16 * mib},
	{Name: "host_link", onGPU: hostLink, pinnedBytes: linkBytes, Timed: true},
	{Name: "memory", onGPU: memory},
	{Name: "copy_api", onGPU: copyAPI, onPair: copyAPIBetween, PairsFrom: verdict.Full, pinnedBytes: mib},
	{Name: "gdrcopy", onGPU: gdrcopy, pinnedBytes: mib, Timed: true},
	{Name: "peer_copy", onGPU: peerCopyWithin, onPair: peerCopy, PairsFrom: verdict.Standard, NeedsPeer: true, pinnedBytes: 2 * mib, Timed: true, Streams: true},
	{Name: "bar", onGPU: bar, pinnedBytes: mib, Timed: true, Apart: true},
}

// Names lists the probes' names, in order.
func Names() []string {
	names := make([]string, len(All))
	for i, probe := range All {
		names[i] = probe.Name
	}
	return names
}

// Default lists the probes that run at a level when none is named.
func Default(level verdict.Level) []Probe {
	return slices.DeleteFunc(slices.Clone(All), func(p Probe) bool { return p.Apart && level != verdict.Full })
}

// Named returns a probe by its name, or the zero Probe.
func Named(name string) Probe {
	if i := position(name); i >= 0 {
		return All[i]
	}
	return Probe{}
}

// CompareResults orders results by GPU, then as the probes run, then by peer.
func CompareResults(a, b verdict.Result) int {
	peer := func(r verdict.Result) int { return *cmp.Or(r.PeerGPU, new(-1)) }
	return cmp.Or(cmp.Compare(a.GPU, b.GPU), cmp.Compare(position(a.Probe), position(b.Probe)), cmp.Compare(peer(a), peer(b)))
}

func position(name string) int {
	return slices.IndexFunc(All, func(p Probe) bool { return p.Name == name })
}

// OnPairs reports whether the probe runs on pairs at a level.
func (p Probe) OnPairs(level verdict.Level) bool {
	return p.PairsFrom == verdict.Standard || p.PairsFrom == level
}

// Options apply to every probe of a round.
type Options struct {
	Level verdict.Level
	Seed  uint64
	// DeclaredLink is what the operator says the slots are built to do.
	DeclaredLink node.Link
	// HostBytes is the host memory that the full level's large buffers may take.
	HostBytes int
}

// Outcome is what running a probe gave.
type Outcome struct {
	// Results has one result for a GPU, or one for each direction of a pair.
	// The caller fills in whom they are about.
	Results []verdict.Result
	// ContextEnded is set if the rigs cannot be used again.
	ContextEnded bool
}

// Run runs the probe on one GPU's rig, or in both directions between two.
func (p Probe) Run(ctx context.Context, options Options, rigs ...*Rig) Outcome {
	start := time.Now()
	t := newTrial(ctx, p.Name, options, rigs)
	if len(rigs) == 1 {
		p.onGPU(t, t.lane(rigs[0], mainQueue))
	} else {
		t.bothWays(p.onPair, t.lane(rigs[0], mainQueue), t.lane(rigs[1], mainQueue))
	}
	t.endScope(0)

	outcome := Outcome{ContextEnded: t.err != nil && verdict.ProblemOf(t.err).Reason.EndsContext()}
	for _, s := range t.scores {
		result := s.conclude(t.err)
		result.Light, result.DurationSeconds = t.light, time.Since(start).Seconds()/float64(len(t.scores))
		outcome.Results = append(outcome.Results, result)
	}
	return outcome
}
