package state

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// changes are what a process has learned and not yet stored. They have a
// state's shape, with counters as increments, so they stay bounded while the disk is full.
type changes struct {
	*State
	retired   map[string]bool
	driverSet bool
}

func newChanges() changes { return changes{State: newState(), retired: map[string]bool{}} }

func (c changes) empty() bool { return c.Updated.IsZero() }

// onto returns base with the changes made.
func (c changes) onto(base *State) *State {
	merged := base.clone()
	if !c.empty() {
		merged.Updated = c.Updated
	}
	if c.driverSet {
		merged.Driver = c.Driver
	}
	for uuid := range c.retired {
		merged.retire(uuid)
	}
	maps.Copy(merged.Cards, c.Cards)
	now := time.Now()
	for subject, record := range c.Records {
		if _, known := merged.Cards[subject.UUID]; !known {
			continue
		}
		if _, known := merged.Cards[subject.PeerUUID]; !known && subject.PeerUUID != "" {
			continue
		}
		stored := merged.Records[subject]
		counters := stored.plus(record.Counters)
		// Another process's later run wins, unless its time is only later because the clock was set back.
		if stored.LastRun.After(record.LastRun) && !stored.LastRun.After(now) {
			record = stored
		}
		record.Counters = counters
		merged.Records[subject] = record
	}
	for uuid, latch := range c.Latches {
		if _, latched := merged.Latches[uuid]; !latched {
			merged.Latches[uuid] = latch
		}
	}
	for _, failure := range c.Failures {
		merged.keepFailure(failure)
	}
	return merged
}

// observe notes a survey's cards, and returns the survey with its lost GPUs named.
// A census is a survey of the whole node: cards that it misses are gone, and are added to it as lost.
func (c changes) observe(current *State, survey node.Survey, census bool) node.Survey {
	survey.GPUs = slices.Clone(survey.GPUs)
	missing := maps.Clone(current.Cards)
	for _, gpu := range survey.GPUs {
		delete(missing, gpu.UUID)
	}
	// In a job's container, indexes are the container's own.
	nodeIndexes := census || survey.Hidden == 0
	for i := range survey.GPUs {
		gpu := &survey.GPUs[i]
		if gpu.Lost != "" {
			gpu.UUID = fmt.Sprintf("unknown-%d", gpu.Index)
			for _, card := range current.SortedCards() {
				if _, candidate := missing[card.UUID]; candidate && nodeIndexes && card.Index == gpu.Index {
					if gpu.Identity = card.Identity; card.Present {
						break
					}
				}
			}
			delete(missing, gpu.UUID)
		}
		card := Card{gpu.Identity, gpu.Lost == ""}
		known, isKnown := current.Cards[gpu.UUID]
		if isKnown && !nodeIndexes {
			card.Index = known.Index
		}
		if card != known {
			c.Cards[gpu.UUID] = card
		}
	}
	for _, card := range current.SortedCards() {
		if _, isMissing := missing[card.UUID]; !isMissing {
			continue
		}
		switch {
		case slices.ContainsFunc(survey.GPUs, card.replacedBy):
			c.retire(card.UUID)
			c.retired[card.UUID] = true
		case census:
			survey.GPUs = append(survey.GPUs, node.GPU{Identity: card.Identity, Lost: fmt.Sprintf("the card at %s is gone", card.PCIBusID)})
			if card.Present {
				c.Cards[card.UUID] = Card{Identity: card.Identity}
			}
		}
	}
	return survey
}

// replacedBy reports whether a GPU has taken the card's slot. A card that never answered has only its index.
func (c Card) replacedBy(gpu node.GPU) bool {
	return gpu.Lost == "" && (gpu.PCIBusID == c.PCIBusID || c.PCIBusID == "" && gpu.Index == c.Index)
}

// record notes a verdict.
func (c changes) record(current *State, result verdict.Result) {
	update := func(subject verdict.Subject, change func(*Record)) {
		record := current.Records[subject]
		record.Subject, record.Counters, record.LastRun = subject, c.Records[subject].Counters, result.Time
		if result.Status.Succeeded() {
			record.LastSuccess = result.Time
		} else {
			record.Failures++
		}
		record.Runs++
		record.VerifiedBytes += result.VerifiedBytes
		change(&record)
		c.Records[subject] = record
	}
	update(result.Subject, func(record *Record) { record.take(result) })
	if result.PeerUUID != "" {
		update(verdict.Subject{Probe: result.Probe, UUID: result.UUID}, func(*Record) {})
	}
	if result.Evidence == nil {
		return
	}
	c.keepFailure(result)
	for _, uuid := range result.Evidence.Suspects {
		if _, latched := c.Latches[uuid]; !latched {
			c.Latches[uuid] = result
		}
	}
}

// take makes a result the record's verdict, except in what the result could not judge.
func (r *Record) take(result verdict.Result) {
	r.Mismatches += result.Mismatches
	if previous := r.Verdict; previous != nil && result.Status == verdict.Pass && stands(*previous, result) {
		return
	}
	if r.FaultStreak++; result.Status != verdict.Fail && result.Status != verdict.Timeout && result.Reason != verdict.WorkerCrashed {
		r.FaultStreak = 0
	}
	if result.Link != nil {
		r.BestLink = r.BestLink.Max(result.Link.Current)
	}
	if previous := r.Verdict; previous != nil && result.Status.Succeeded() && len(result.Unjudged) > 0 {
		result.Paths, result.Latencies = previous.Paths, previous.Latencies
		if result.Link == nil {
			result.Link = previous.Link
		}
		r.Verdict = &result
		return
	}
	recent := map[verdict.Path][]float64{}
	for _, rate := range result.Paths {
		if slices.Contains(trackedPaths, rate.Path) {
			earlier := r.Recent[rate.Path]
			recent[rate.Path] = append(slices.Clone(earlier[max(len(earlier)-RecentRates+1, 0):]), rate.BytesPerSecond)
		}
	}
	r.Verdict, r.Recent = &result, recent
}

// stands reports whether a pass is too weak to end a bad verdict.
func stands(previous, pass verdict.Result) bool {
	return slices.Contains(pass.Unjudged, previous.Reason) || pass.Light && !previous.Light && previous.Status.Exit() == verdict.Unhealthy
}
