package exporter

import (
	"context"
	"log/slog"
	"strings"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// journal logs what has changed, and stays quiet about what has not.
type journal struct {
	log *slog.Logger
	// last has each topic's or subject's last condition, where "" is good.
	last map[any]string
}

func newJournal(log *slog.Logger) journal { return journal{log, map[any]string{}} }

func (j journal) changed(topic any, condition string) (changed, first bool) {
	before, seen := j.last[topic]
	j.last[topic] = condition
	return before != condition, !seen
}

// trouble logs the start and the end of a kind of trouble.
func (j journal) trouble(started, ended, condition string, err error) {
	if changed, _ := j.changed(started, condition); changed && condition == "" {
		j.log.Info(ended)
	} else if changed {
		j.log.Error(started, "reason", condition, "err", err)
	}
}

func (j journal) driver(problem *verdict.Problem) {
	condition := ""
	if problem != nil {
		condition = string(problem.Reason)
	}
	j.trouble("Cannot survey the GPUs", "The driver answers", condition, problem)
}

func (j journal) state(err *state.Error) {
	condition := ""
	if err != nil {
		condition = string(err.Trouble)
	}
	j.trouble("The state folder fails", "The state folder works", condition, err)
}

func (j journal) kubelet(err error) {
	j.trouble("All GPUs count as busy", "The kubelet answers", conditionOf(err, "kubelet_down"), err)
}

func (j journal) selection(err error) {
	j.trouble("A selected GPU is not on this node", "All selected GPUs are found", conditionOf(err, string(verdict.NoGPU)), err)
}

func conditionOf(err error, condition string) string {
	if err == nil {
		return ""
	}
	return condition
}

func (j journal) paused(paused bool) {
	condition, message := "", "Resumed"
	if paused {
		condition, message = "paused", "Paused: no worker starts while the pause file exists"
	}
	if changed, _ := j.changed("pause", condition); changed {
		j.log.Info(message)
	}
}

func (j journal) result(result verdict.Result) {
	// Each job would log two lines for each pair, so pairs speak only of their verdicts.
	isPair := result.PeerUUID != ""
	if isPair && result.Status == verdict.Skipped {
		return
	}
	if changed, first := j.changed(result.Subject, string(result.Reason)); !changed && (!first || isPair) {
		return
	}
	level := slog.LevelInfo
	if result.Status.Exit() != verdict.Healthy {
		level = slog.LevelError
	}
	attributes := []any{"probe", result.Probe, "gpu", result.GPU, "uuid", result.UUID}
	if result.PeerGPU != nil {
		attributes = append(attributes, "peer_gpu", *result.PeerGPU, "peer_uuid", result.PeerUUID)
	}
	if attributes = append(attributes, "status", result.Status); result.Reason != "" {
		attributes = append(attributes, "reason", result.Reason, "detail", result.Message)
	}
	if result.Evidence != nil {
		attributes = append(attributes, "mismatches", result.Mismatches, "evidence", strings.Join(result.Details(), "; "))
	}
	j.log.Log(context.Background(), level, "Probe status changed", attributes...)
}
