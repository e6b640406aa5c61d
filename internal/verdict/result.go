package verdict

import (
	"fmt"
	"slices"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
)

// Level is how thorough a round is.
type Level string

// The levels.
const (
	Standard Level = "standard"
	Full     Level = "full"
)

// Subject is what a result is about: a probe on a GPU, or on the direction from a GPU to its peer.
type Subject struct {
	Probe    string `json:"probe"`
	UUID     string `json:"uuid"`
	PeerUUID string `json:"peer_uuid,omitempty"`
}

// Involves reports whether the GPU is at either end.
func (s Subject) Involves(uuid string) bool { return s.UUID == uuid || s.PeerUUID == uuid }

// Result is the outcome of one probe on one subject.
type Result struct {
	Subject
	GPU     int  `json:"gpu"`
	PeerGPU *int `json:"peer_gpu,omitempty"`

	Status  Status `json:"status"`
	Reason  Reason `json:"reason"`
	Message string `json:"message,omitempty"`

	Level           Level     `json:"level"`
	Seed            uint64    `json:"seed,string"`
	Time            time.Time `json:"time"`
	DurationSeconds float64   `json:"duration_seconds"`
	Mismatches      uint64    `json:"mismatches"`
	VerifiedBytes   uint64    `json:"verified_bytes"`

	Figures
	// Light is set if the GPU had a job, so that only small buffers were used.
	Light bool `json:"light,omitempty"`
	// Unjudged lists the degradations that this run could not have seen.
	Unjudged  []Reason   `json:"unjudged,omitempty"`
	Coverage  []Coverage `json:"coverage,omitempty"`
	Reference *Reference `json:"reference,omitempty"`
	Faults    []Fault    `json:"faults,omitempty"`
	// Control is the outcome of a failed pair's copy when staged through the host.
	Control  Status    `json:"host_staged_control,omitempty"`
	Evidence *Evidence `json:"evidence,omitempty"`
}

// Conclude sets the status, reason and message. No problem is a pass.
func (r *Result) Conclude(problem *Problem) {
	r.Reason, r.Message = "", ""
	if problem != nil {
		r.Reason, r.Message = problem.Reason, problem.Error()
	}
	r.Status = r.Reason.Status()
	if r.Paths == nil {
		r.Paths = []Rate{}
	}
}

// Figures are a result's measurements, all of transfers that verified.
type Figures struct {
	Paths     []Rate    `json:"paths"`
	Latencies []Latency `json:"latencies,omitempty"`
	Link      *Link     `json:"pcie_link,omitempty"`
}

// Path names a way of moving data.
type Path string

// The paths.
const (
	H2D         Path = "h2d"
	D2H         Path = "d2h"
	H2DBidir    Path = "h2d_bidir"
	D2HBidir    Path = "d2h_bidir"
	H2DKernel   Path = "h2d_kernel"
	D2HKernel   Path = "d2h_kernel"
	H2DPageable Path = "h2d_pageable"
	D2HPageable Path = "d2h_pageable"
	HostRead    Path = "host_read"
	D2D         Path = "d2d"
	MemoryRead  Path = "memory_read"
	MemoryWrite Path = "memory_write"
	SweepRead   Path = "sweep_read"
	SweepWrite  Path = "sweep_write"
	PeerCopy    Path = "peer_copy"
	PeerRead    Path = "peer_read"
	PeerWrite   Path = "peer_write"
	BARWrite    Path = "bar_write"
	BARRead     Path = "bar_read"
)

// Paths lists every path. They are label values, so the list is fixed.
var Paths = []Path{
	H2D, D2H, H2DBidir, D2HBidir, H2DKernel, D2HKernel, H2DPageable, D2HPageable, HostRead,
	D2D, MemoryRead, MemoryWrite, SweepRead, SweepWrite, PeerCopy, PeerRead, PeerWrite, BARWrite, BARRead,
}

// Rate is a path's bandwidth, and the hardware's own rate where that is known.
type Rate struct {
	Path           Path    `json:"path"`
	BytesPerSecond float64 `json:"bytes_per_second"`
	Limit          float64 `json:"limit_bytes_per_second,omitempty"`
}

// Latency is the time that a path takes for one word.
type Latency struct {
	Path    Path    `json:"path"`
	Seconds float64 `json:"seconds"`
}

// Link is the PCIe link under load, and what it was held to.
type Link struct {
	Current  node.Link `json:"current"`
	Expected node.Link `json:"expected"`
}

// Coverage says how much of something a probe reached.
type Coverage struct {
	Unit    string `json:"unit"`
	Covered uint64 `json:"covered"`
	Of      uint64 `json:"of"`
}

// Reference is what the GPU returned for a probe's reference input.
type Reference struct {
	Elements int     `json:"elements"`
	Sum      float64 `json:"sum"`
	Text     string  `json:"text,omitempty"`
}

// Validate refuses a result that contradicts itself, or that has a label value not on its list.
func (r Result) Validate() error {
	switch {
	case r.Status == "" || r.Status != r.Reason.Status():
		return fmt.Errorf("status %.40q with reason %.40q", r.Status, r.Reason)
	case r.Status.Succeeded() && r.VerifiedBytes == 0:
		return fmt.Errorf("a %s that verified nothing", r.Status)
	case r.Mismatches > 0 && (r.Status != Fail || len(r.Faults) == 0):
		return fmt.Errorf("a %s with %d mismatches and %d faults", r.Status, r.Mismatches, len(r.Faults))
	}
	var rates, latencies []Path
	for _, rate := range r.Paths {
		if !slices.Contains(Paths, rate.Path) || slices.Contains(rates, rate.Path) || rate.BytesPerSecond <= 0 {
			return fmt.Errorf("bandwidth %g on path %.40q", rate.BytesPerSecond, rate.Path)
		}
		rates = append(rates, rate.Path)
	}
	for _, latency := range r.Latencies {
		if !slices.Contains(Paths, latency.Path) || slices.Contains(latencies, latency.Path) || latency.Seconds <= 0 {
			return fmt.Errorf("latency %g on path %.40q", latency.Seconds, latency.Path)
		}
		latencies = append(latencies, latency.Path)
	}
	return nil
}

// Where names the GPU by its index, or the direction between two.
func (r Result) Where() string {
	if r.PeerGPU == nil {
		return fmt.Sprint(r.GPU)
	}
	return fmt.Sprintf("%d>%d", r.GPU, *r.PeerGPU)
}
