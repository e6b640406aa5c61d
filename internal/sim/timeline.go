package sim

import "slices"

// nanoseconds is modelled time.
type nanoseconds float64

// callCost is what queueing one operation costs the host.
const callCost nanoseconds = 2000

func moving(bytes int, bytesPerSecond float64) nanoseconds {
	return nanoseconds(float64(bytes) / bytesPerSecond * 1e9)
}

// timeline runs streams. Nothing runs until the host waits, and then all
// streams advance in modelled time. So a missing wait, on the host or between
// streams, gives the wrong data that it would on hardware.
type timeline struct {
	host    nanoseconds
	streams []*stream
	events  []*event
	active  []*stream
}

type stream struct {
	owner *context
	clock nanoseconds
	queue []*operation
}

type event struct {
	owner *context
	mark  *operation // the latest Record
}

// operation takes effect at its end.
type operation struct {
	cost   nanoseconds
	after  *operation
	effect func()

	queued, ended nanoseconds
	done          bool
}

func (t *timeline) enqueue(s *stream, op *operation) {
	t.host += callCost
	op.queued = t.host
	if len(s.queue) == 0 {
		t.active = append(t.active, s)
	}
	s.queue = append(s.queue, op)
}

// drain runs operations, earliest end first, until the stream is empty.
func (t *timeline) drain(target *stream) {
	for len(target.queue) > 0 {
		var next *stream
		var earliest nanoseconds
		for _, s := range t.active {
			if end, ready := s.nextEnd(); ready && (next == nil || end < earliest) {
				next, earliest = s, end
			}
		}
		op := next.queue[0]
		if op.effect != nil {
			op.effect()
		}
		op.ended, op.done, op.effect = earliest, true, nil
		next.clock, next.queue = earliest, next.queue[1:]
		if len(next.queue) == 0 {
			t.active = slices.DeleteFunc(t.active, func(s *stream) bool { return s == next })
		}
	}
	t.host = max(t.host, target.clock)
}

func (t *timeline) drainAll() {
	for len(t.active) > 0 {
		t.drain(t.active[0])
	}
}

func (s *stream) nextEnd() (end nanoseconds, ready bool) {
	op := s.queue[0]
	start := max(s.clock, op.queued)
	if op.after != nil {
		return max(start, op.after.ended), op.after.done
	}
	return start + op.cost, true
}
