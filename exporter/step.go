package exporter

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/round"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/worker"
)

// maxBackoffDoublings caps the delay before a pair that keeps faulting is tried again.
const maxBackoffDoublings = 6

// availability is what a survey says about probing a GPU.
type availability struct {
	refusal verdict.Reason
	free    bool
}

// step surveys the node, and runs what is due on the GPUs that two surveys in a row agree about.
func (e *Exporter) step(ctx context.Context) {
	e.Store.Refresh()
	previous := e.availability
	e.availability, e.next.Paused = nil, e.paused()
	if e.journal.paused(e.next.Paused); e.next.Paused {
		e.next.Free = nil
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancelWhen(ctx, cancel, watchPeriod, e.paused)()
	defer e.Runner.Wait()

	// What a running check holds is no job, so a survey beside one says nothing of availability.
	besideCheck := e.Turns.CheckRuns()
	survey, gpus := e.survey(ctx)
	if gpus == nil || besideCheck || e.Turns.CheckRuns() {
		return
	}
	e.availability, e.next.Free = map[string]availability{}, map[string]bool{}
	for _, gpu := range gpus {
		now := availability{free: e.Runner.Free(gpu)}
		if refusal := e.Runner.Refusal(gpu); refusal != nil {
			now.refusal = refusal.Reason
		}
		e.availability[gpu.UUID] = now
		e.next.Free[gpu.UUID] = now.free && now.refusal == "" || now.refusal == verdict.GPUUnresponsive
	}
	all := e.Runner.Tasks(gpus)
	maps.DeleteFunc(e.next.Skips, func(subject verdict.Subject, _ verdict.Result) bool {
		return !slices.ContainsFunc(all, func(task worker.Task) bool { return slices.Contains(task.Subjects(), subject) })
	})
	e.publish()

	unsettled := func(uuid string) bool {
		before, seen := previous[uuid]
		return !seen || before != e.availability[uuid]
	}
	tasks := slices.DeleteFunc(all, func(task worker.Task) bool { return e.done[task] || slices.ContainsFunc(task.UUIDs(), unsettled) })
	if len(tasks) > 0 {
		defer cancelWhen(ctx, cancel, watchPeriod, e.Turns.CheckRuns)()
		defer cancelWhen(ctx, cancel, slowWatchPeriod, func() bool { return e.newlyAllocated(ctx, gpus) })()
		e.round(ctx, survey, tasks)
	}
}

// newlyAllocated reports whether a GPU that the survey found free has since been given to a job.
func (e *Exporter) newlyAllocated(ctx context.Context, gpus []node.GPU) bool {
	free := slices.DeleteFunc(slices.Clone(gpus), func(gpu node.GPU) bool { return !gpu.Free() })
	if len(free) > 0 {
		_ = e.Allocations.Mark(ctx, free) // the next survey reports a source that fails
	}
	return slices.ContainsFunc(free, func(gpu node.GPU) bool { return gpu.Holder != "" })
}

// survey returns the node and its selected GPUs, or no GPUs if there is nothing to probe.
func (e *Exporter) survey(ctx context.Context) (node.Survey, []node.GPU) {
	survey, problem := e.Runner.Survey(ctx)
	if ctx.Err() != nil {
		return survey, nil
	}
	survey = e.Store.Census(survey, problem)
	e.next.Surveyed, e.next.DriverProblem, e.next.Found = time.Now(), problem, survey.Answering()
	e.journal.driver(problem)
	kubeletErr := e.Allocations.Mark(ctx, survey.GPUs)
	if ctx.Err() != nil {
		return survey, nil
	}
	if e.Allocations.KubeletSocket != "" {
		e.next.PodResourcesUp = new(kubeletErr == nil)
		e.journal.kubelet(kubeletErr)
	}
	if e.driver.observe(problem); problem != nil {
		e.next.Free = nil
		return survey, nil
	}
	gpus, err := survey.Select(e.GPUs)
	e.journal.selection(err)
	e.selected = nil
	for _, gpu := range gpus {
		e.selected = append(e.selected, gpu.UUID)
	}
	return survey, gpus
}

func (e *Exporter) round(ctx context.Context, survey node.Survey, tasks []worker.Task) {
	e.Runner.Run(ctx, round.Round{
		Survey: survey, Tasks: tasks, Seed: rand.Uint64(), BestLink: e.Store.View().BestLink, Refuse: e.backoff,
		Finished: func(task worker.Task, results []verdict.Result) {
			switch results[0].Reason {
			case verdict.Stopped:
				return // no attempt was made, and the task stays due
			case verdict.Busy, verdict.Allocated, verdict.OccupancyUnknown:
				if e.Turns.CheckRuns() {
					return
				}
			default:
				e.done[task] = true
			}
			for _, result := range results {
				e.Store.Record(&result)
				e.journal.result(result)
				if delete(e.next.Skips, result.Subject); result.Status == verdict.Skipped {
					e.next.Skips[result.Subject] = result
				}
			}
			e.publish()
		},
	})
}

// backoff doubles the wait for a pair each time that it faults, since peer access can crash both GPUs.
func (e *Exporter) backoff(task worker.Task) *verdict.Problem {
	if task.PeerUUID == "" {
		return nil
	}
	for _, subject := range task.Subjects() {
		record := e.Store.View().Records[subject]
		// Half an interval less, so that jitter does not cost a further round.
		wait := e.Interval<<min(record.FaultStreak, maxBackoffDoublings) - e.Interval/2
		if record.FaultStreak > 0 && time.Since(record.LastRun).Abs() < wait {
			return verdict.Problemf(verdict.Backoff, "the pair has faulted %d times in a row, and rests until %s", record.FaultStreak, record.LastRun.Add(wait).Format(time.RFC3339))
		}
	}
	return nil
}
