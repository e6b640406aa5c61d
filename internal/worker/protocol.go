// Package worker is the short-lived process that touches GPUs, and the handle by which its parent drives it.
//
// The parent sends one request at a time, so it always knows what is in flight.
// Requests and replies are lines of JSON on descriptors of their own, which
// leaves standard output to the libraries. Closing the requests asks the worker to stop.
package worker

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inject"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

const (
	// Argument makes the binary a worker.
	Argument = "worker"
	// Grace is how long a worker that is asked to stop may take.
	Grace = 1500 * time.Millisecond
	// MaxReplyBytes is the longest reply that a parent reads.
	MaxReplyBytes = 1 << 20

	requestFD, replyFD = 3, 4
)

// Backend says what a worker drives.
type Backend struct {
	Simulate       int
	Scenario       string
	GDRCopyLibrary string
	Inject         *inject.Spec
}

// Request has exactly one field set.
type Request struct {
	Survey *Backend `json:",omitempty"`
	// Visible asks CUDA which GPUs the environment leaves it.
	Visible *Backend `json:",omitempty"`
	// Plan comes once, before any Task.
	Plan *Plan `json:",omitempty"`
	Task *Task `json:",omitempty"`
}

// Plan is what a worker prepares for.
type Plan struct {
	Backend Backend
	// Env is set before CUDA starts.
	Env     map[string]string
	Options probes.Options
	Probes  []string
	// Targets are the GPUs to probe. With more than one, the tasks are on pairs.
	Targets []Target
	// Node is the survey on which the round is based.
	Node node.Survey
	// Diagnose adds to faults whether the CPU has their address mapped.
	Diagnose bool
}

// Target is a GPU to probe.
type Target struct {
	node.Identity
	BestLink node.Link
	Light    bool
	// UsedBytes was in use before this worker came.
	UsedBytes uint64
}

// Task is a probe on a GPU, or on a pair in both directions.
type Task struct{ Probe, UUID, PeerUUID string }

// UUIDs lists the task's GPUs.
func (t Task) UUIDs() []string {
	if t.PeerUUID == "" {
		return []string{t.UUID}
	}
	return []string{t.UUID, t.PeerUUID}
}

// Subjects lists what the task gives results for, in their order.
func (t Task) Subjects() []verdict.Subject {
	subjects := []verdict.Subject{verdict.Subject(t)}
	if t.PeerUUID != "" {
		subjects = append(subjects, verdict.Subject{Probe: t.Probe, UUID: t.PeerUUID, PeerUUID: t.UUID})
	}
	return subjects
}

// Reply answers a Request.
type Reply struct {
	// Problem is why the request was not carried out.
	Problem *verdict.Problem `json:",omitempty"`
	Survey  *node.Survey     `json:",omitempty"`
	Visible []string         `json:",omitempty"`
	Results []verdict.Result `json:",omitempty"`
	// Health is read, by UUID, when a task has not passed.
	Health map[string]node.Health `json:",omitempty"`
	// Contexts are those that the worker holds, by UUID.
	Contexts map[string]Context `json:",omitempty"`
	// ContextEnded means that further tasks need a new worker.
	ContextEnded bool `json:",omitempty"`
	// Yield means that a job has arrived, and that further tasks must not run.
	Yield *verdict.Problem `json:",omitempty"`
}

// Context is a context that a worker holds.
type Context struct {
	device.Info
	// Bytes is the GPU memory that it takes.
	Bytes uint64
}

// parseReply refuses what is no answer to the request, and what would put stray text in a label.
func parseReply(line []byte, request Request) (Reply, error) {
	var reply Reply
	if err := json.Unmarshal(line, &reply); err != nil {
		return Reply{}, err
	}
	for _, problem := range []*verdict.Problem{reply.Problem, reply.Yield} {
		if problem != nil && !slices.Contains(verdict.Reasons(), problem.Reason) {
			return Reply{}, fmt.Errorf("unknown reason %.40q", problem.Reason)
		}
	}
	switch {
	case request.Task == nil && reply.Results != nil:
		return Reply{}, errors.New("results that nobody asked for")
	case reply.Problem != nil:
		reply.Results = nil
	case request.Survey != nil && reply.Survey == nil:
		return Reply{}, errors.New("no survey")
	case request.Task != nil && len(reply.Results) != len(request.Task.Subjects()):
		return Reply{}, fmt.Errorf("%d results for %d subjects", len(reply.Results), len(request.Task.Subjects()))
	}
	for _, result := range reply.Results {
		if err := result.Validate(); err != nil {
			return Reply{}, err
		}
	}
	return reply, nil
}
