package verdict

import (
	"fmt"
	"strings"
	"time"
)

// Details lays out a result's faults and evidence for a person, a fact a line.
// It goes on from the message, which describes the first fault.
func (r Result) Details() (lines []string) {
	for i, fault := range r.Faults {
		if i > 0 {
			lines = append(lines, fault.String())
		}
		for _, word := range fault.First[min(1, len(fault.First)):] {
			lines = append(lines, fmt.Sprintf("  then at offset %d: expected %s, got %s", word.Offset, word.Expected, word.Actual))
		}
		if fault.CPUMapped != nil {
			lines = append(lines, fmt.Sprintf("  device address %s, mapped by the CPU: %t", fault.DeviceAddress, *fault.CPUMapped))
		}
	}
	if r.Evidence == nil {
		return lines
	}
	for _, card := range r.Evidence.Cards {
		lines = append(lines, fmt.Sprintf("GPU %d: %s, serial %s, module %s, PCI %s, VBIOS %s, driver %s",
			card.Index, card.UUID, card.Serial, card.ModuleID, card.PCIBusID, card.VBIOS, card.DriverVersion))
		if health := card.health(); health != "" {
			lines = append(lines, "  "+health)
		}
	}
	lastPass := "none on record"
	if !r.Evidence.LastPass.IsZero() {
		lastPass = r.Evidence.LastPass.Format(time.RFC3339)
	}
	return append(lines, "last pass: "+lastPass, "replay: "+r.Evidence.Replay)
}

func (c Card) health() string {
	var facts []string
	if c.Link.Known() {
		facts = append(facts, "link "+c.Link.String())
	}
	for _, counter := range []struct {
		name  string
		value *uint64
	}{
		{"PCIe replays", c.PCIeReplays}, {"ECC corrected", c.ECCCorrected}, {"ECC uncorrected", c.ECCUncorrected},
		{"rows remapped as correctable", c.RowsCorrectable}, {"as uncorrectable", c.RowsUncorrectable},
	} {
		if counter.value != nil {
			facts = append(facts, fmt.Sprint(counter.name, " ", *counter.value))
		}
	}
	if c.RemapPending {
		facts = append(facts, "a row remap is pending")
	}
	if c.RemapFailed {
		facts = append(facts, "a row remap has failed")
	}
	return strings.Join(facts, ", ")
}
