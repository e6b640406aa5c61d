package worker

import (
	"cmp"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

const (
	// LightFreeBytes must be free on a busy GPU before it is probed.
	LightFreeBytes = 2 << 30
	// driverSlackBytes is room for what the driver allocates on our behalf, such as peer mappings.
	driverSlackBytes = 2 * node.IdleBytes
)

// tenant returns why the GPU must be left alone from now on, or nil.
func (g *gpu) tenant() *verdict.Problem {
	now := g.sensor.Occupancy()
	ours, neededFree := g.UsedBytes+node.IdleBytes, uint64(LightFreeBytes)
	if g.device != nil {
		ours, neededFree = g.heldBytes+driverSlackBytes, LightFreeBytes/2
		// Our own share, where NVML shows it, also exposes a job that came while we started.
		if now.OwnBytes > 0 {
			ours = g.UsedBytes + now.OwnBytes + driverSlackBytes
		}
	}
	switch {
	case now.Unknown != "":
		return verdict.Problemf(verdict.OccupancyUnknown, "GPU %d: %s", g.Index, now.Unknown)
	case g.Light && now.FreeBytes < neededFree:
		return verdict.Problemf(verdict.Busy, "the job on GPU %d has left only %d MiB free", g.Index, now.FreeBytes>>20)
	case !g.Light && now.UsedBytes > ours:
		return verdict.Problemf(verdict.Busy, "a job arrived on GPU %d during the round", g.Index)
	}
	return nil
}

// yieldToTenant reports whether a job has arrived, and if so releases every context at once.
func (s *session) yieldToTenant() bool {
	for _, g := range s.gpus {
		if g.rig != nil {
			s.yield = cmp.Or(s.yield, g.tenant())
		}
	}
	if s.yield == nil {
		return false
	}
	for _, g := range s.gpus {
		if g.rig != nil {
			// What cannot be released now goes when the process exits.
			_, _ = g.rig.Close(), g.device.Close()
			g.rig, g.err = nil, s.yield
		}
	}
	return true
}

// discountTenant takes back what a job that arrived during a probe may have caused. Wrong data stands.
func discountTenant(result *verdict.Result, yield *verdict.Problem) {
	if result.Reason == verdict.OutOfMemory {
		result.Conclude(yield)
	}
	if result.Reason == verdict.Slow {
		result.Conclude(nil)
	}
	result.Paths, result.Latencies = []verdict.Rate{}, nil
	result.Unjudged = append(result.Unjudged, verdict.Slow)
}
