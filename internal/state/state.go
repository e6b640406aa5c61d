// Package state is what a node remembers: its cards, their last verdicts, and the evidence of failures.
package state

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

const (
	// maxFailures is how many results with evidence are kept.
	maxFailures = 256
	// RecentRates is how many measurements of a path a record keeps.
	RecentRates = 3
)

// trackedPaths are those whose regressions the alert rules look for: one for each link.
var trackedPaths = []verdict.Path{verdict.H2D, verdict.D2H, verdict.D2D, verdict.PeerCopy}

// State is a node's memory. One that a Store has returned is never changed.
type State struct {
	Updated time.Time
	// Driver is why `serve` could not survey the node last time.
	Driver  *verdict.Problem
	Cards   map[string]Card
	Records map[verdict.Subject]Record
	// Latches hold, by UUID, the first wrong data that nobody has acknowledged.
	Latches map[string]verdict.Result
	// Failures are the recent results with evidence, oldest first.
	Failures []verdict.Result
}

// Card is a GPU that has been seen on the node.
type Card struct {
	node.Identity
	Present bool `json:"present"`
}

// Record is the history of one subject.
type Record struct {
	verdict.Subject
	// Verdict is the last result that was not a skip.
	Verdict *verdict.Result `json:"verdict,omitempty"`
	// LastRun and LastSuccess of a GPU's record cover the pairs that start at it, as do its counters.
	LastRun     time.Time `json:"last_run,omitzero"`
	LastSuccess time.Time `json:"last_success,omitzero"`
	Counters
	// FaultStreak counts the runs in a row that failed, hung or crashed.
	FaultStreak int `json:"fault_streak,omitempty"`
	// Recent has the last measurements of the tracked paths.
	Recent   map[verdict.Path][]float64 `json:"recent_rates,omitempty"`
	BestLink node.Link                  `json:"best_link,omitzero"`
}

// Counters only rise.
type Counters struct {
	Runs          uint64 `json:"runs"`
	Failures      uint64 `json:"failures"`
	Mismatches    uint64 `json:"mismatches"`
	VerifiedBytes uint64 `json:"verified_bytes"`
}

func (c Counters) plus(other Counters) Counters {
	return Counters{c.Runs + other.Runs, c.Failures + other.Failures, c.Mismatches + other.Mismatches, c.VerifiedBytes + other.VerifiedBytes}
}

func newState() *State {
	return &State{Cards: map[string]Card{}, Records: map[verdict.Subject]Record{}, Latches: map[string]verdict.Result{}}
}

func (s *State) clone() *State {
	return &State{s.Updated, s.Driver, maps.Clone(s.Cards), maps.Clone(s.Records), maps.Clone(s.Latches), slices.Clone(s.Failures)}
}

// SortedCards returns the cards in the order of their indexes.
func (s *State) SortedCards() []Card {
	return slices.SortedFunc(maps.Values(s.Cards), func(a, b Card) int {
		return cmp.Or(cmp.Compare(a.Index, b.Index), cmp.Compare(a.UUID, b.UUID))
	})
}

// SortedRecords returns the records by GPU, then peer, then probe.
func (s *State) SortedRecords() []Record {
	place := func(uuid string) int {
		if uuid == "" {
			return -1
		}
		return s.Cards[uuid].Index
	}
	return slices.SortedFunc(maps.Values(s.Records), func(a, b Record) int {
		return cmp.Or(
			cmp.Compare(place(a.UUID), place(b.UUID)), cmp.Compare(a.UUID, b.UUID),
			cmp.Compare(place(a.PeerUUID), place(b.PeerUUID)), cmp.Compare(a.PeerUUID, b.PeerUUID), cmp.Compare(a.Probe, b.Probe))
	})
}

// Verdicts returns the last verdict of each subject, under the indexes that its cards have now.
func (s *State) Verdicts() []verdict.Result {
	verdicts := []verdict.Result{}
	for _, record := range s.SortedRecords() {
		if record.Verdict == nil {
			continue
		}
		result := *record.Verdict
		if result.GPU = s.Cards[result.UUID].Index; result.PeerUUID != "" {
			result.PeerGPU = new(s.Cards[result.PeerUUID].Index)
		}
		verdicts = append(verdicts, result)
	}
	return verdicts
}

// LastVerified returns when each GPU last returned right data in any probe.
func (s *State) LastVerified() map[string]time.Time {
	last := map[string]time.Time{}
	for _, record := range s.Records {
		if record.LastSuccess.After(last[record.UUID]) {
			last[record.UUID] = record.LastSuccess
		}
	}
	return last
}

// BestLink returns the best PCIe link that a GPU has shown.
func (s *State) BestLink(uuid string) (best node.Link) {
	for _, record := range s.Records {
		if record.UUID == uuid {
			best = best.Max(record.BestLink)
		}
	}
	return best
}

// Identities returns the cards' identities, in the order of their indexes.
func (s *State) Identities() (identities []node.Identity) {
	for _, card := range s.SortedCards() {
		identities = append(identities, card.Identity)
	}
	return identities
}

// Only returns the state of some GPUs.
func (s *State) Only(uuids []string) *State {
	part := s.clone()
	for uuid := range s.Cards {
		if !slices.Contains(uuids, uuid) {
			part.retire(uuid)
		}
	}
	return part
}

// retire forgets a card. Its failures stay, for the return of the hardware.
func (s *State) retire(uuid string) {
	delete(s.Cards, uuid)
	delete(s.Latches, uuid)
	maps.DeleteFunc(s.Records, func(subject verdict.Subject, _ Record) bool { return subject.Involves(uuid) })
}

// acknowledge ends a card's latch and drops its bad verdicts, or retires it if it is gone.
func (s *State) acknowledge(uuid string) {
	if !s.Cards[uuid].Present {
		s.retire(uuid)
		return
	}
	delete(s.Latches, uuid)
	for subject, record := range s.Records {
		if subject.Involves(uuid) && record.Verdict != nil && record.Verdict.Status != verdict.Pass {
			record.Verdict, record.FaultStreak = nil, 0
			s.Records[subject] = record
		}
	}
}

// keepFailure makes room by dropping the oldest of the commonest kind, so that a rare failure outlives a flood.
func (s *State) keepFailure(result verdict.Result) {
	s.Failures = append(s.Failures, result)
	if len(s.Failures) <= maxFailures {
		return
	}
	type kind struct {
		probe, uuid string
		reason      verdict.Reason
	}
	kindOf := func(r verdict.Result) kind { return kind{r.Probe, r.UUID, r.Reason} }
	counts, most := map[kind]int{}, 0
	for _, failure := range s.Failures {
		counts[kindOf(failure)]++
		most = max(most, counts[kindOf(failure)])
	}
	oldest := slices.IndexFunc(s.Failures, func(r verdict.Result) bool { return counts[kindOf(r)] == most })
	s.Failures = slices.Delete(s.Failures, oldest, oldest+1)
}
