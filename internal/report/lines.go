package report

import (
	"fmt"
	"strings"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/check"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

func lines(o check.Outcome) string {
	var out text
	if o.Drill != nil {
		out.line("DRILL %s", strings.Join(o.Drill, " "))
	}
	for _, gpu := range o.GPUs {
		// Only CUDA knows these two, and a skipped GPU gets no context.
		opened := o.Devices[gpu.UUID]
		out.line("DEVICE %s cc=%s sm=%d mem=%d", gpu.Model, gpu.Capability, opened.SMs, opened.MemoryBytes)
		for _, r := range o.Results {
			if r.UUID != gpu.UUID {
				continue
			}
			if r.Reference != nil && r.Reference.Text != "" {
				out.line("MAIL %s", r.Reference.Text)
			}
			out.line("%s %s", strings.ToUpper(r.Probe), strings.Join(fields(r), " "))
		}
	}
	if o.Exit == verdict.Healthy {
		out.line("STATUS OK")
	} else {
		out.line("STATUS FAIL")
	}
	return out.String()
}

func fields(r verdict.Result) (all []string) {
	add := func(format string, args ...any) { all = append(all, fmt.Sprintf(format, args...)) }
	if r.PeerGPU != nil {
		add("gpu=%d peer=%d", r.GPU, *r.PeerGPU)
	}
	switch {
	case r.Reference != nil && r.Probe == "roundtrip":
		add("bytes=%d bad=%d csum=%f", r.Reference.Elements*4, r.Mismatches, r.Reference.Sum)
	case r.Reference != nil:
		add("n=%d bad=%d checksum=%f", r.Reference.Elements, r.Mismatches, r.Reference.Sum)
	case r.Status.Succeeded() || r.Mismatches > 0:
		add("bytes=%d bad=%d", r.VerifiedBytes, r.Mismatches)
	}
	for _, rate := range r.Paths {
		add("%s=%.0f", rate.Path, rate.BytesPerSecond)
	}
	if r.Status != verdict.Pass {
		add("status=%s reason=%s", r.Status, r.Reason)
	}
	if len(r.Faults) > 0 {
		add("leg=%s", r.Faults[0].Leg)
	}
	return all
}
