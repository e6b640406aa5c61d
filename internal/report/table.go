package report

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/check"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// detailedFailures is how many results show their whole evidence; JSON has all.
const detailedFailures = 8

func table(o check.Outcome) string {
	var out, rows text
	if o.Drill != nil {
		out.line("DRILL (%s): this says nothing about real hardware", strings.Join(o.Drill, " "))
	}
	for _, gpu := range o.GPUs {
		out.line("GPU %d: %s, %s, %s", gpu.Index, gpu.Model, gpu.UUID, gpu.PCIBusID)
	}
	if len(o.Results) > 0 {
		rows.line("")
		rows.line("GPU\tPROBE\tSTATUS\tVERIFIED\tTIME\tDETAIL")
		for _, r := range o.Results {
			rows.line("%s\t%s\t%s\t%s\t%.0f ms\t%s", r.Where(), r.Probe, r.Status, size(r.VerifiedBytes), r.DurationSeconds*1e3, detail(r))
		}
		rows.line("")
	}
	columns := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	_, _ = columns.Write([]byte(rows.String()))
	_ = columns.Flush()
	return out.String() + findings(o, true)
}

func detail(r verdict.Result) string {
	var parts, rates []string
	if r.Reason != "" {
		parts = append(parts, string(r.Reason))
	}
	if r.Mismatches > 0 {
		parts = append(parts, fmt.Sprintf("%s, leg %s", verdict.WrongWords(r.Mismatches), r.Faults[0].Leg))
	}
	for _, rate := range r.Paths {
		rates = append(rates, fmt.Sprintf("%s %.1f", rate.Path, rate.BytesPerSecond/1e9))
	}
	if rates != nil {
		parts = append(parts, strings.Join(rates, ", ")+" GB/s")
	}
	for _, latency := range r.Latencies {
		parts = append(parts, fmt.Sprintf("%s %.1f µs", latency.Path, latency.Seconds*1e6))
	}
	if r.Link != nil {
		parts = append(parts, r.Link.Current.String())
	}
	if slices.Contains(r.Unjudged, verdict.Slow) {
		parts = append(parts, "not timed, since the GPU or its link is shared")
	}
	for _, c := range r.Coverage {
		if unit, inBytes := strings.CutSuffix(c.Unit, "_bytes"); inBytes {
			parts = append(parts, fmt.Sprintf("%s of %s %s memory (%.1f%%)", size(c.Covered), size(c.Of), strings.ReplaceAll(unit, "_", " "), 100*float64(c.Covered)/float64(c.Of)))
		} else {
			parts = append(parts, fmt.Sprintf("%d of %d %s", c.Covered, c.Of, strings.ReplaceAll(c.Unit, "_", " ")))
		}
	}
	return strings.Join(parts, "; ")
}

func size(bytes uint64) string {
	if bytes >= 1<<30 {
		return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
	}
	return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
}

// findings says, once each, what is not a pass and what to do about it, and ends with the verdict.
func findings(o check.Outcome, withEvidence bool) string {
	var out text
	said, detailed := map[string]bool{}, 0
	for _, r := range slices.Concat(o.Latches, o.Results) {
		if r.Message == "" || r.Mismatches == 0 && said[r.Message] {
			continue
		}
		said[r.Message] = true
		out.line("GPU %s %s %s: %s", r.Where(), r.Probe, r.Status, r.Message)
		if r.Evidence != nil && withEvidence && detailed < detailedFailures {
			detailed++
			for _, fact := range r.Details() {
				out.line("    %s", fact)
			}
		}
	}
	for _, note := range o.Notes {
		out.line("%s", note)
	}
	out.line("%s: %s", [...]string{"OK", "FAIL", "UNKNOWN"}[o.Exit], o.Summary())
	return out.String()
}
