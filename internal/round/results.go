package round

import (
	"fmt"
	"strings"
	"time"

	"al.essio.dev/pkg/shellescape"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/worker"
)

// results turns a reply into the task's results. Whom they are about is never taken from the worker.
func (e *execution) results(task worker.Task, reply worker.Reply) []verdict.Result {
	subjects := task.Subjects()
	results := make([]verdict.Result, len(subjects))
	copy(results, reply.Results)
	for i, subject := range subjects {
		r := &results[i]
		if reply.Problem != nil {
			r.Conclude(reply.Problem)
		}
		if r.Reason == verdict.Deadline {
			r.DurationSeconds = e.Timeout.Seconds() / float64(len(subjects))
		}
		r.Subject, r.Level, r.Seed, r.Time = subject, e.Level, e.Seed, time.Now().UTC()
		r.GPU, r.PeerGPU, r.Evidence = e.Round.Survey.Find(subject.UUID).Index, nil, nil
		if subject.PeerUUID != "" {
			r.PeerGPU = new(e.Round.Survey.Find(subject.PeerUUID).Index)
		}
		if r.Status.Exit() == verdict.Healthy {
			continue
		}
		r.Evidence = &verdict.Evidence{Replay: e.replay(task)}
		for _, uuid := range worker.Task(subject).UUIDs() {
			r.Evidence.Cards = append(r.Evidence.Cards, verdict.Card{Identity: e.Round.Survey.Find(uuid).Identity, Health: reply.Health[uuid]})
		}
		if r.Mismatches > 0 {
			r.Evidence.Suspects = []string{subject.UUID}
		}
	}
	return results
}

// nameSuspects holds each pair's wrong data against the end that failed with
// more peers, or against both. So one bad GPU does not mark all the others.
func nameSuspects(corruptPairs [][]verdict.Result) {
	failedWith := map[string]map[string]bool{}
	for _, results := range corruptPairs {
		for _, r := range results {
			if failedWith[r.UUID] == nil {
				failedWith[r.UUID] = map[string]bool{}
			}
			failedWith[r.UUID][r.PeerUUID] = true
		}
	}
	for _, results := range corruptPairs {
		for _, r := range results {
			if r.Mismatches == 0 {
				continue
			}
			switch source, peer := len(failedWith[r.UUID]), len(failedWith[r.PeerUUID]); {
			case source < peer:
				r.Evidence.Suspects = []string{r.PeerUUID}
			case source == peer:
				r.Evidence.Suspects = []string{r.UUID, r.PeerUUID}
			}
		}
	}
}

// replay returns the command that runs a task again on the same data.
func (e *execution) replay(task worker.Task) string {
	words := []string{
		"gpu-datapath-exporter", "check", "--gpus=" + strings.Join(task.UUIDs(), ","),
		"--probes=" + task.Probe, "--level=" + string(e.Level), fmt.Sprintf("--seed=%d", e.Seed),
	}
	if e.DeclaredLink.Known() {
		words = append(words, "--pcie-link="+e.DeclaredLink.String())
	}
	if e.ProbeBusy {
		words = append(words, "--busy=probe")
	}
	if library := e.Backend.GDRCopyLibrary; task.Probe == "gdrcopy" && strings.Contains(library, "/") {
		words = append(words, "--gdrcopy.library="+library)
	}
	words = append(words, e.Drill()...)
	for i, word := range words {
		words[i] = shellescape.Quote(word)
	}
	return strings.Join(words, " ")
}
