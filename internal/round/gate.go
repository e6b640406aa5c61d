package round

import (
	"context"
	"math"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// gate lets a timed probe have the node's links to itself, and other probes run together.
type gate struct {
	turns     *semaphore.Weighted
	lockLinks func(context.Context) func()
	// lease ends the turn of a probe that hangs, and so moves no data, long before its timeout.
	lease time.Duration
}

const wholeGate = math.MaxInt32

func newGate(config Config) *gate {
	return &gate{semaphore.NewWeighted(wholeGate), config.LockLinks, max(config.Timeout/10, time.Second)}
}

func (g *gate) enter(ctx context.Context, alone bool) (leave func(), err error) {
	weight, unlock := int64(1), func() {}
	if alone {
		weight = wholeGate
	}
	if err := g.turns.Acquire(ctx, weight); err != nil {
		return nil, err
	}
	if alone {
		patience, cancel := context.WithTimeout(ctx, g.lease)
		unlock = g.lockLinks(patience)
		cancel()
	}
	release := sync.OnceFunc(func() {
		unlock()
		g.turns.Release(weight)
	})
	expiry := time.AfterFunc(g.lease, release)
	return func() {
		expiry.Stop()
		release()
	}, nil
}
