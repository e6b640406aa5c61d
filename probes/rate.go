package probes

import (
	"slices"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// samplesPerPath is one warm-up and three timed transfers. All are verified.
const samplesPerPath = 4

// sample repeats a step that queues a timed transfer and its check. It returns
// the times in rising order, or none if a transfer failed.
func (t *trial) sample(step func() (seconds func() float64)) (times []float64) {
	for i := range samplesPerPath {
		seconds := step()
		if !t.settle() || t.light {
			return nil
		}
		if i > 0 {
			times = append(times, seconds())
		}
	}
	slices.Sort(times)
	return times
}

func bestRate(bytes int, times []float64) float64 {
	if len(times) == 0 || times[0] <= 0 {
		return 0
	}
	return float64(bytes) / times[0]
}

// publish keeps a path's best rate. A rate of 0 is no measurement, and a limit of 0 unknown.
func (t *trial) publish(path verdict.Path, rate, limit float64) {
	if rate == 0 {
		return
	}
	s := t.score
	if i := slices.IndexFunc(s.Paths, func(r verdict.Rate) bool { return r.Path == path }); i >= 0 {
		s.Paths[i].BytesPerSecond, s.Paths[i].Limit = max(s.Paths[i].BytesPerSecond, rate), limit
		return
	}
	s.Paths = append(s.Paths, verdict.Rate{Path: path, BytesPerSecond: rate, Limit: limit})
}

// publishLatency keeps the best time for one of the given number of accesses.
func (t *trial) publishLatency(path verdict.Path, accesses int, times []float64) {
	if rate := bestRate(accesses, times); rate > 0 {
		t.score.Latencies = slices.DeleteFunc(t.score.Latencies, func(l verdict.Latency) bool { return l.Path == path })
		t.score.Latencies = append(t.score.Latencies, verdict.Latency{Path: path, Seconds: 1 / rate})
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
			return slices.Contains(judgedPaths, r.Path) && r.BytesPerSecond <= r.Limit*slowShare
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
