package probes

import (
	"slices"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// samplesPerPath is one warm-up and three timed transfers. All are verified.
const samplesPerPath = 4

// sample repeats a step that queues a timed transfer of some units, and its check.
// There is no rate if a transfer failed.
func (t *trial) sample(units int, step func() (seconds func() float64)) rate {
	var times []float64
	for i := range samplesPerPath {
		seconds := step()
		if !t.settle() || t.light {
			return rate{}
		}
		if i > 0 {
			times = append(times, seconds())
		}
	}
	slices.Sort(times)
	return rateOf(units, times...)
}

// rate is in units a second. The zero rate is no measurement.
type rate struct {
	// middle is published, since the best would flatter a link whose rate varies. The best is judged.
	middle, best float64
}

// rateOf takes the times, in rising order, of moving some bytes or words.
func rateOf(units int, times ...float64) rate {
	if len(times) == 0 || times[0] <= 0 {
		return rate{}
	}
	return rate{float64(units) / times[len(times)/2], float64(units) / times[0]}
}

// publish keeps a path's highest measurement. A limit of 0 is unknown.
func (t *trial) publish(path verdict.Path, measured rate, limit float64) {
	if measured == (rate{}) {
		return
	}
	s := t.score
	i := slices.IndexFunc(s.Paths, func(r verdict.Rate) bool { return r.Path == path })
	if i < 0 {
		i, s.Paths = len(s.Paths), append(s.Paths, verdict.Rate{Path: path})
	}
	s.Paths[i].BytesPerSecond, s.Paths[i].Limit = max(s.Paths[i].BytesPerSecond, measured.middle), limit
	if s.best == nil {
		s.best = map[verdict.Path]float64{}
	}
	s.best[path] = max(s.best[path], measured.best)
}

// publishLatency keeps the latest time for one access.
func (t *trial) publishLatency(path verdict.Path, accesses rate) {
	if accesses != (rate{}) {
		t.score.Latencies = slices.DeleteFunc(t.score.Latencies, func(l verdict.Latency) bool { return l.Path == path })
		t.score.Latencies = append(t.score.Latencies, verdict.Latency{Path: path, Seconds: 1 / accesses.middle})
	}
}

// judgedPaths lists the paths whose rate can make a result degraded, where their limit is known.
// Reads and writes of device memory compute the pattern, so a GPU with few SMs could be sound and miss their limit.
var judgedPaths = []verdict.Path{verdict.H2D, verdict.D2H, verdict.D2D, verdict.PeerCopy}

// retryPauses let a passing disturbance end before a slow path is measured again.
var retryPauses = []time.Duration{10 * time.Millisecond, 50 * time.Millisecond, 250 * time.Millisecond}

// half of a limit is less than sound hardware reaches, and all that one lost PCIe generation leaves.
const half = 0.5

// judge runs measurements, and calls the result degraded if a path stays at or under
// a share of its limit. Disturbed measurements are neither published nor judged.
func (t *trial) judge(slowShare float64, disturbed func(slow bool) bool, measure func()) {
	s := t.score
	for attempt := 0; ; attempt++ {
		measure()
		if !t.ok() {
			return
		}
		slow := slices.IndexFunc(s.Paths, func(r verdict.Rate) bool {
			return slices.Contains(judgedPaths, r.Path) && s.best[r.Path] <= r.Limit*slowShare
		})
		switch {
		case t.light || disturbed(slow >= 0):
			s.Paths, s.Latencies, s.Unjudged = nil, nil, append(s.Unjudged, verdict.Slow)
			return
		case slow < 0 || s.faults > 0:
			return
		case attempt == len(retryPauses):
			r := s.Paths[slow]
			s.degraded = verdict.Problemf(verdict.Slow, "%s runs at %.1f GB/s, %.0f%% of its limit of %.1f GB/s",
				r.Path, r.BytesPerSecond/1e9, 100*r.BytesPerSecond/r.Limit, r.Limit/1e9)
			return
		}
		time.Sleep(retryPauses[attempt])
	}
}
