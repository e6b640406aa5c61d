package exporter

import (
	dto "github.com/prometheus/client_model/go"
)

// Metric describes a metric family.
type Metric struct {
	Name, Help string
	Type       dto.MetricType
}

// Metrics lists every family with the exporter's prefix.
var Metrics []*Metric

func define(kind dto.MetricType, name, help string) *Metric {
	m := &Metric{"gpu_datapath_" + name, help, kind}
	Metrics = append(Metrics, m)
	return m
}

func gauge(name, help string) *Metric   { return define(dto.MetricType_GAUGE, name, help) }
func counter(name, help string) *Metric { return define(dto.MetricType_COUNTER, name, help) }

var (
	probeSuccess     = gauge("probe_success", "Whether the last verdict found right data. A skip does not change it.")
	probeStatus      = gauge("probe_status", "The last verdict, as labels. A skip does not change it.")
	probeSkipped     = gauge("probe_skipped", "1 while the last attempt was skipped, and absent otherwise.")
	probeRuns        = counter("probe_runs_total", "Runs that ended in a verdict.")
	probeFailures    = counter("probe_failures_total", "Runs that ended in fail, timeout or error.")
	mismatches       = counter("mismatches_total", "32-bit words that arrived wrong.")
	verifiedBytes    = counter("verified_bytes_total", "Bytes that were compared and found right.")
	probeLastRun     = gauge("probe_last_run_timestamp_seconds", "When the last verdict was reached.")
	probeLastSuccess = gauge("probe_last_success_timestamp_seconds", "When the probe last found right data.")
	probeDuration    = gauge("probe_duration_seconds", "How long the last run took, without the worker's start.")

	bandwidth       = gauge("bandwidth_bytes_per_second", "The last verified, undisturbed bandwidth of a path.")
	bandwidthLimit  = gauge("bandwidth_limit_bytes_per_second", "The hardware's own rate for a path.")
	bandwidthRecent = gauge("bandwidth_recent_best_bytes_per_second", "The best of a path's last three measurements; for peers, to any of them.")
	latency         = gauge("latency_seconds", "The time that a path takes for one word.")
	linkGeneration  = gauge("pcie_link_generation", "PCIe generation: under load, and as expected.")
	linkWidth       = gauge("pcie_link_width", "PCIe lanes: under load, and as expected.")

	gpuPresent      = gauge("gpu_present", "Whether a card that this node has had still answers.")
	gpuInfo         = gauge("gpu_info", "A card's identity, as labels.")
	gpuFree         = gauge("gpu_free", "Whether the GPU has no job and is in a mode that allows probing.")
	gpuLastVerified = gauge("gpu_last_verified_timestamp_seconds", "When any probe last found right data on the GPU.")
	corruption      = gauge("corruption_latched", "Whether the GPU has returned wrong data that nobody has cleared.")

	driverUp       = gauge("driver_up", "Whether the last survey of the node succeeded.")
	driverError    = gauge("driver_error", "1 while surveys fail, with the reason.")
	gpusFound      = gauge("gpus_found", "GPUs that answered the last survey.")
	gpusExpected   = gauge("gpus_expected", "The value of --expect-gpus.")
	lastSurvey     = gauge("last_survey_timestamp_seconds", "When the last survey ended.")
	interval       = gauge("interval_seconds", "The value of --interval.")
	paused         = gauge("paused", "Whether the pause file exists.")
	podResourcesUp = gauge("pod_resources_up", "Whether the kubelet's pod-resources socket answered.")
	stateUp        = gauge("state_up", "Whether the state can be read and written.")
	stateError     = gauge("state_error", "1 while the state folder fails, with the reason.")
	buildInfo      = gauge("build_info", "The exporter's version, as labels.")
)
