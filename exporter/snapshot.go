// Package exporter schedules rounds, and serves what they found.
package exporter

import (
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

// Snapshot is all that a request reads. It is never changed once published.
type Snapshot struct {
	state.View
	// Drill has the flags that make this a drill.
	Drill      []string
	Probes     []probes.Probe
	Interval   time.Duration // zero for `check`
	ExpectGPUs int

	// Surveyed is when the last survey ended, and DriverProblem why it failed.
	Surveyed      time.Time
	DriverProblem *verdict.Problem
	// Found counts the GPUs that answered, selected or not.
	Found  int
	Free   map[string]bool
	Paused bool
	// PodResourcesUp is nil if the kubelet has not been asked.
	PodResourcesUp *bool
	// Skips are the subjects whose last attempt here was skipped.
	Skips map[verdict.Subject]verdict.Result
}

// skip returns a subject's skip, unless a check has run it since.
func (s *Snapshot) skip(subject verdict.Subject) (verdict.Result, bool) {
	skip, skipped := s.Skips[subject]
	_, known := s.Cards[subject.UUID]
	if last := s.Records[subject].Verdict; last != nil && last.Time.After(skip.Time) {
		return skip, false
	}
	return skip, skipped && known
}

// staleAfter is the age at which a result no longer says much.
func (s *Snapshot) staleAfter() time.Duration { return max(3*s.Interval, 10*time.Second) }

// probeNames lists the probes that run here or that a check has stored, in their usual order.
func (s *Snapshot) probeNames() (names []string) {
	wanted := map[string]bool{}
	for _, probe := range s.Probes {
		wanted[probe.Name] = true
	}
	for subject := range s.Records {
		wanted[subject.Probe] = true
	}
	for _, name := range probes.Names() {
		if wanted[name] {
			names = append(names, name)
		}
	}
	return names
}
