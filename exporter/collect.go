package exporter

import (
	"maps"
	"slices"
	"strconv"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/version"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

// collection turns a snapshot into series.
type collection struct {
	*Snapshot
	families
	cards []state.Card
}

// Families returns the snapshot's metrics.
func (s *Snapshot) Families() []*dto.MetricFamily {
	c := collection{s, families{byName: map[string]*dto.MetricFamily{}}, s.SortedCards()}
	if s.Drill != nil {
		c.common = labels{"drill", "true"}
	}
	c.node()
	lastVerified, names := s.LastVerified(), s.probeNames()
	for _, card := range c.cards {
		gpu := labels{"gpu", strconv.Itoa(card.Index), "UUID", card.UUID}
		c.card(card, gpu)
		c.addTime(gpuLastVerified, lastVerified[card.UUID], gpu)
		for _, name := range names {
			c.probe(probes.Named(name), card, gpu)
		}
	}
	return c.sorted()
}

func (c collection) node() {
	c.add(buildInfo, 1, labels{"version", version.Version, "revision", version.GetRevision(), "goversion", version.GoVersion})
	c.addBool(paused, c.Paused, nil)
	if c.Interval > 0 {
		c.add(interval, c.Interval.Seconds(), nil)
	}
	if c.ExpectGPUs > 0 {
		c.add(gpusExpected, float64(c.ExpectGPUs), nil)
	}
	if c.PodResourcesUp != nil {
		c.addBool(podResourcesUp, *c.PodResourcesUp, nil)
	}
	if c.addBool(stateUp, c.Err == nil, nil); c.Err != nil {
		c.add(stateError, 1, labels{"reason", string(c.Err.Trouble)})
	}
	if c.Surveyed.IsZero() {
		return
	}
	c.addTime(lastSurvey, c.Surveyed, nil)
	if c.addBool(driverUp, c.DriverProblem == nil, nil); c.DriverProblem != nil {
		c.add(driverError, 1, labels{"reason", string(c.DriverProblem.Reason)})
	} else {
		c.add(gpusFound, float64(c.Found), nil)
	}
}

func (c collection) card(card state.Card, gpu labels) {
	slot := gpu.with("pci_bus_id", card.PCIBusID)
	c.addBool(gpuPresent, card.Present, slot)
	c.add(gpuInfo, 1, slot.with("model", card.Model, "serial", card.Serial, "module_id", card.ModuleID, "vbios", card.VBIOS, "driver_version", card.DriverVersion))
	if free, known := c.Free[card.UUID]; known {
		c.addBool(gpuFree, free, gpu)
	}
	// A state that cannot be read may hold a latch, so 0 would be a guess.
	if _, latched := c.Latches[card.UUID]; latched || !c.Err.Blind() {
		c.addBool(corruption, latched, gpu)
	}
}

// probe adds one probe's series on one GPU, and on the pairs that start at it.
func (c collection) probe(probe probes.Probe, card state.Card, gpu labels) {
	own, l := verdict.Subject{Probe: probe.Name, UUID: card.UUID}, gpu.with("probe", probe.Name)
	record := c.Records[own]
	c.add(probeRuns, float64(record.Runs), l)
	c.add(probeFailures, float64(record.Failures), l)
	c.add(verifiedBytes, float64(record.VerifiedBytes), l)
	c.addTime(probeLastRun, record.LastRun, l)
	c.addTime(probeLastSuccess, record.LastSuccess, l)
	if !probe.NeedsPeer || record.Verdict != nil {
		c.verdict(record, l)
	}
	if record.Verdict != nil && record.Verdict.Link != nil {
		c.link(record.Verdict.Link.Current, gpu.with("state", "current"))
		c.link(record.Verdict.Link.Expected, gpu.with("state", "expected"))
	}

	subjects := []verdict.Subject{own}
	for _, peer := range c.cards {
		if probe.PairsFrom == "" || peer.UUID == card.UUID || !peer.Present || !card.Present {
			continue
		}
		pair := verdict.Subject{Probe: probe.Name, UUID: card.UUID, PeerUUID: peer.UUID}
		subjects = append(subjects, pair)
		// Pairs that only the full level runs would pass the bound on series, so only their bad news shows.
		if r := c.Records[pair]; probe.NeedsPeer || r.Mismatches > 0 || r.Verdict != nil && r.Verdict.Status != verdict.Pass {
			c.verdict(r, l.with("peer_gpu", strconv.Itoa(peer.Index), "peer_UUID", peer.UUID))
		}
	}
	c.sharedByPairs(subjects, l)
}

func (c collection) verdict(record state.Record, l labels) {
	c.add(mismatches, float64(record.Mismatches), l)
	last := record.Verdict
	if last == nil {
		return
	}
	c.addBool(probeSuccess, last.Status.Succeeded(), l)
	c.add(probeStatus, 1, l.with("status", string(last.Status), "reason", string(last.Reason)))
	for _, rate := range last.Paths {
		c.add(bandwidth, rate.BytesPerSecond, l.with("path", string(rate.Path)))
	}
	for _, word := range last.Latencies {
		c.add(latency, word.Seconds, l.with("path", string(word.Path)))
	}
}

// sharedByPairs adds the figures that a GPU's pairs do not have series of their own for.
func (c collection) sharedByPairs(subjects []verdict.Subject, l labels) {
	var seconds float64
	limits, recentBest, skips := map[verdict.Path]float64{}, map[verdict.Path]float64{}, map[verdict.Reason]bool{}
	for _, subject := range subjects {
		if skip, skipped := c.skip(subject); skipped {
			skips[skip.Reason] = true
		}
		if last := c.Records[subject].Verdict; last != nil {
			seconds += last.DurationSeconds
			for _, rate := range last.Paths {
				limits[rate.Path] = max(limits[rate.Path], rate.Limit)
				if recent := c.Records[subject].Recent[rate.Path]; len(recent) >= state.RecentRates {
					recentBest[rate.Path] = max(recentBest[rate.Path], slices.Max(recent))
				}
			}
		}
	}
	if seconds > 0 {
		c.add(probeDuration, seconds, l)
	}
	for _, path := range verdict.Paths {
		if limits[path] > 0 {
			c.add(bandwidthLimit, limits[path], l.with("path", string(path)))
		}
		if recentBest[path] > 0 {
			c.add(bandwidthRecent, recentBest[path], l.with("path", string(path)))
		}
	}
	for _, reason := range slices.Sorted(maps.Keys(skips)) {
		c.add(probeSkipped, 1, l.with("reason", string(reason)))
	}
}

func (c collection) link(link node.Link, l labels) {
	c.add(linkGeneration, float64(link.Generation), l)
	c.add(linkWidth, float64(link.Width), l)
}
