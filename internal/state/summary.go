package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// Summary is the node's health in an exit code and a few words, worst news first.
// A known fault stands however old it is; good news does not outlive maxAge.
func (v View) Summary(now time.Time, maxAge time.Duration) (verdict.Exit, string) {
	if faults := v.faults(); len(faults) == 1 {
		return verdict.Unhealthy, "FAIL " + faults[0]
	} else if len(faults) > 1 {
		return verdict.Unhealthy, fmt.Sprintf("FAIL %s (+%d)", faults[0], len(faults)-1)
	}
	age := now.Sub(v.Updated).Abs()
	switch {
	case v.Err.Blind():
		return verdict.Unknown, fmt.Sprintf("UNKNOWN the state file is %s", v.Err.Trouble)
	case v.Updated.IsZero():
		return verdict.Unknown, "UNKNOWN nothing is stored yet"
	case age > maxAge:
		return verdict.Unknown, fmt.Sprintf("UNKNOWN nothing has updated the state for %v", age.Round(time.Second))
	case v.Driver != nil:
		return verdict.Unknown, fmt.Sprintf("UNKNOWN driver: %s", v.Driver.Reason)
	case len(v.Cards) == 0:
		return verdict.Unknown, "UNKNOWN no GPU was found"
	}
	for _, result := range v.Verdicts() {
		if result.Status == verdict.Error {
			return verdict.Unknown, "UNKNOWN " + brief(result)
		}
	}
	return verdict.Healthy, fmt.Sprintf("OK no known fault; %d of %d GPUs verified", len(v.LastVerified()), len(v.Cards))
}

// faults lists what is known to be wrong, with nothing more about a card that is corrupt or lost.
func (v View) faults() (faults []string) {
	var named []string
	for uuid, latch := range v.Latches {
		faults, named = append(faults, fmt.Sprintf("GPU %d (%.12s) corruption latched by %s", v.Cards[uuid].Index, uuid, latch.Probe)), append(named, uuid)
	}
	slices.Sort(faults)
	for _, card := range v.SortedCards() {
		if !card.Present {
			faults, named = append(faults, fmt.Sprintf("GPU %d (%.12s) lost from %s", card.Index, card.UUID, card.PCIBusID)), append(named, card.UUID)
		}
	}
	for _, result := range v.Verdicts() {
		if result.Status.Exit() == verdict.Unhealthy && !slices.ContainsFunc(named, result.Involves) {
			faults = append(faults, brief(result))
		}
	}
	if v.Driver != nil && v.Driver.Reason.Status().Exit() == verdict.Unhealthy {
		faults = append(faults, fmt.Sprintf("driver: %s", v.Driver.Reason))
	}
	return faults
}

func brief(r verdict.Result) string {
	return fmt.Sprintf("GPU %s %s %s: %s", r.Where(), r.Probe, r.Status, r.Reason)
}

// Document is the state as `status` and /results show it.
type Document struct {
	Drill    bool             `json:"drill"`
	ExitCode verdict.Exit     `json:"exit_code"`
	Summary  string           `json:"summary"`
	Updated  time.Time        `json:"updated,omitzero"`
	Problems []string         `json:"problems,omitempty"`
	GPUs     []CardDocument   `json:"gpus"`
	Results  []verdict.Result `json:"results"`
	// Failures are newest first.
	Failures []verdict.Result `json:"failures"`
}

// CardDocument is a card, with the evidence that latched it.
type CardDocument struct {
	Card
	LastVerified time.Time       `json:"last_verified,omitzero"`
	Latched      bool            `json:"corruption_latched"`
	Latch        *verdict.Result `json:"latch,omitempty"`
}

// Document lays the state out for readers.
func (v View) Document(drill bool, now time.Time, maxAge time.Duration) Document {
	d := Document{Drill: drill, Updated: v.Updated, GPUs: []CardDocument{}, Results: v.Verdicts(), Failures: append([]verdict.Result{}, v.Failures...)}
	slices.Reverse(d.Failures)
	if d.ExitCode, d.Summary = v.Summary(now, maxAge); drill {
		d.Summary = "DRILL " + d.Summary
	}
	if v.Err != nil {
		d.Problems = append(d.Problems, v.Err.Error())
	}
	if v.Driver != nil {
		d.Problems = append(d.Problems, v.Driver.Error())
	}
	lastVerified := v.LastVerified()
	for _, card := range v.SortedCards() {
		gpu := CardDocument{Card: card, LastVerified: lastVerified[card.UUID]}
		if latch, latched := v.Latches[card.UUID]; latched {
			gpu.Latched, gpu.Latch = true, &latch
		}
		d.GPUs = append(d.GPUs, gpu)
	}
	return d
}
