package probes

import (
	"context"
	"hash/fnv"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/undo"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/kernels"
)

// trial is one run of a probe. After the first driver error every step does
// nothing, so probes need no error handling of their own.
type trial struct {
	Options
	ctx context.Context
	err error
	// errNamed is set once err says in which case it happened.
	errNamed bool
	light    bool
	random   uint64
	guards   byte
	release  undo.Stack
	lanes    []*lane
	pending  []check

	scores []*score
	// label goes on the checks that are queued next.
	label
}

// label says whose fault a wrong transfer is, and which transfer it was.
type label struct {
	score *score
	path  verdict.Path
	note  string
}

func newTrial(ctx context.Context, probe string, options Options, rigs []*Rig) *trial {
	t := &trial{Options: options, ctx: ctx, light: rigs[0].Light}
	// Data depends on the seed, the probe and the cards alone, so a replay needs no other probe or GPU.
	subject := fnv.New64a()
	subject.Write([]byte(probe))
	for _, rig := range rigs {
		subject.Write([]byte(rig.Identity.UUID))
		t.scores = append(t.scores, &score{})
	}
	t.random, t.score = kernels.Mix(options.Seed)^subject.Sum64(), t.scores[0]
	return t
}

// fork returns a trial for another goroutine. Its findings count once it is joined.
func (t *trial) fork() *trial {
	return &trial{Options: t.Options, ctx: t.ctx, err: t.err, random: t.next(), label: label{score: &score{}}}
}

func (t *trial) join(fork *trial) {
	fork.endScope(0)
	t.score.add(fork.score)
	t.fail(fork.err)
}

// full reports whether the full level's additions run.
func (t *trial) full() bool { return t.Level == verdict.Full && !t.light }

// ok reports whether the trial can go on.
func (t *trial) ok() bool {
	if t.err == nil && t.ctx.Err() != nil {
		t.err = verdict.Problemf(verdict.Stopped, "the probe was stopped")
	}
	return t.err == nil
}

func (t *trial) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

func (t *trial) next() uint64 {
	t.random++
	return kernels.Mix(kernels.Mix(t.random))
}

// pattern returns data that no other transfer has.
func (t *trial) pattern() kernels.Pattern { return kernels.Pattern{Seed: t.next()} }

// scope returns a function that releases what is allocated from now on.
func (t *trial) scope() func() {
	depth := len(t.release)
	return func() { t.endScope(depth) }
}

func (t *trial) endScope(depth int) {
	// Even after an error: no memory may be reused under work that is still queued.
	t.syncAll()
	t.fail(t.release.UnwindTo(depth))
}

func (t *trial) syncAll() {
	for _, l := range t.lanes {
		l.sync()
	}
}

// bothWays runs a pair's test in each direction, against that direction's score.
func (t *trial) bothWays(test func(t *trial, from, to *lane), a, b *lane) {
	a.enablePeer(b)
	b.enablePeer(a)
	t.label = label{score: t.scoreFrom(a)}
	test(t, a, b)
	t.label = label{score: t.scoreFrom(b)}
	test(t, b, a)
	t.controlFailures(a, b)
}

// scoreFrom returns the score of the direction that starts at a lane's GPU.
func (t *trial) scoreFrom(l *lane) *score {
	if l.Rig == t.lanes[0].Rig {
		return t.scores[0]
	}
	return t.scores[len(t.scores)-1]
}
