package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// Outcome is what a check found.
type Outcome struct {
	// Drill has the flags that make this a drill.
	Drill      []string
	Survey     node.Survey
	ExpectGPUs int
	// GPUs are those that were selected, and Devices has those of them that were opened.
	GPUs    []node.GPU
	Devices map[string]device.Info
	Results []verdict.Result
	// Problem is why the check could not start or go on.
	Problem *verdict.Problem
	State   state.View

	Exit     verdict.Exit
	Verified int
	// Latches are the earlier corruptions of the selected GPUs that nobody has cleared.
	Latches []verdict.Result
	// Notes say what decided the exit code beside the results, and what else needs attention.
	Notes []string
}

// Summary says how many GPUs returned right data in all that ran on them.
func (o Outcome) Summary() string {
	return fmt.Sprintf("%d of %d verified", o.Verified, len(o.GPUs))
}

func (o *Outcome) note(exit verdict.Exit, format string, args ...any) {
	o.Exit = o.Exit.Worse(exit)
	if text := fmt.Sprintf(format, args...); !slices.Contains(o.Notes, text) {
		o.Notes = append(o.Notes, text)
	}
}

func (o *Outcome) judge(required bool) {
	if o.Problem != nil {
		o.note(verdict.Unknown.Worse(o.Problem.Reason.Status().Exit()), "%s: %v", o.Problem.Reason, o.Problem)
	}
	surveyed := o.Problem == nil || o.Problem.Reason == verdict.NoGPU
	if found := o.Survey.Answering(); surveyed && found < o.ExpectGPUs {
		o.note(verdict.Unhealthy, "%s: %d GPUs answer, and --expect-gpus is %d.", verdict.GPULost, found, o.ExpectGPUs)
	}
	for _, r := range o.Results {
		o.Exit = o.Exit.Worse(r.Status.Exit())
		switch {
		case r.Reason == verdict.Stopped:
			o.note(verdict.Unknown, "The check was stopped before it ended.")
		case r.Status == verdict.Skipped && required:
			o.note(verdict.Unknown, "%s was named in --probes, and was skipped: %s.", r.Probe, r.Reason)
		}
	}
	for _, gpu := range o.GPUs {
		o.judgeGPU(gpu)
	}
	if err := o.State.Err; err.Blind() {
		o.note(verdict.Unknown, "%v", err)
	} else if err != nil {
		o.note(verdict.Healthy, "%v", err)
	}
}

func (o *Outcome) judgeGPU(gpu node.GPU) {
	var right, wrong bool
	for _, r := range o.Results {
		if r.UUID == gpu.UUID {
			right, wrong = right || r.Status.Succeeded(), wrong || !r.Status.Succeeded() && r.Status != verdict.Skipped
		}
	}
	if right && !wrong {
		o.Verified++
	} else {
		o.Exit = o.Exit.Worse(verdict.Unknown)
	}
	latch, latched := o.State.Latches[gpu.UUID]
	thisRun := func(r verdict.Result) bool { return r.Subject == latch.Subject && r.Time.Equal(latch.Time) }
	if latched && !slices.ContainsFunc(o.Results, thisRun) {
		o.Latches = append(o.Latches, latch)
		o.note(verdict.Unhealthy, "corruption_latched: GPU %d returned wrong data in %s at %s. After repair, run `clear --gpus=%s`.",
			gpu.Index, latch.Probe, latch.Time.Format(time.RFC3339), gpu.UUID)
	}
}
