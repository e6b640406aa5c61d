package main

import "github.com/grafana/grafana-foundation-sdk/go/dashboard"

// perGPU counts a GPU once while an old and a new pod both report it.
const perGPU = "max by (node, UUID) "

func fleet() *dashboard.DashboardBuilder {
	coverage := scale{steps: []step{{0, yellow, ""}, {0.9, green, ""}}}
	return board("fleet", "Fleet", "What is wrong and where, how much of the fleet is verified, and its slowest GPUs.").
		WithPanel(panel{
			title: "GPUs", description: "GPUs that answer.", unit: "none", width: 3, scale: plain,
			query: `sum(` + perGPU + `(@gpu_present))`,
		}.number()).
		WithPanel(panel{
			title: "Corrupt", description: "GPUs that have returned wrong data, and that nobody has cleared.", unit: "none", width: 3, scale: zeroIsGood,
			query: `sum(` + perGPU + `(@corruption_latched))`,
		}.number()).
		WithPanel(panel{
			title: "Lost", description: "GPUs that their node has had, and that no longer answer.", unit: "none", width: 3, scale: zeroIsGood,
			query: `sum(1 - ` + perGPU + `(@gpu_present))`,
		}.number()).
		WithPanel(panel{
			title: "Failing", description: "GPUs on which a probe has failed or hung.", unit: "none", width: 3, scale: zeroIsGood,
			query: `count(` + perGPU + `(@probe_status{status=~"fail|timeout"})) or 0 * count(@gpu_last_verified_timestamp_seconds)`,
		}.number()).
		WithPanel(panel{
			title: "Degraded", description: "GPUs with a slow path or a downtrained link.", unit: "none", width: 3, scale: zeroIsUsual,
			query: `count(` + perGPU + `(@probe_status{status="degraded"})) or 0 * count(@gpu_last_verified_timestamp_seconds)`,
		}.number()).
		WithPanel(panel{
			title: "Blind nodes", description: "Nodes whose exporter or driver does not answer.", unit: "none", width: 3, scale: zeroIsUsual,
			query: `sum(1 - (max by (node) (@driver_up) or max by (node) (up{job="gpu-datapath-exporter"})))`,
		}.number()).
		WithPanel(panel{
			title: "Verified in 24 h", description: "The share of GPUs that returned right data in the last day. Busy GPUs are not probed.", unit: "percentunit", width: 3, scale: coverage,
			query: `sum(time() - ` + perGPU + `(@gpu_last_verified_timestamp_seconds) < bool 86400) / count(` + perGPU + `(@gpu_present)) or 0 * count(@gpu_present)`,
		}.number()).
		WithPanel(drills("")).
		WithPanel(panel{
			title: "What is wrong", description: "Latched and lost GPUs, verdicts that are no pass, and nodes that cannot be tested. Empty is good.", unit: "none", width: 24, height: 10,
			query: findings(""),
		}.list("", false, "node", "gpu", "peer_gpu", "probe", "status", "reason", "UUID", "drill")).
		WithPanel(panel{
			title: "Slowest GPUs", description: "The 20 paths that are furthest below the hardware's limit. Sound PCIe links reach 65% to 87%.", unit: "percentunit", width: 12, height: 10, scale: shareScale,
			query: `bottomk(20, ` + shareOfLimit("node, gpu, path, drill", `path=~"h2d|d2h|d2d"`) + `)`,
		}.list("Share of limit", false, "node", "gpu", "path", "drill")).
		WithPanel(panel{
			title: "Longest unverified", description: "The 20 GPUs that have gone longest without a pass. +Inf is never.", unit: "s", width: 12, height: 10, scale: plain,
			query: `topk(20, time() - max by (node, gpu, drill) (@gpu_last_verified_timestamp_seconds) or max by (node, gpu, drill) (@gpu_present) + Inf)`,
		}.list("Since last pass", true, "node", "gpu", "drill")).
		WithPanel(panel{
			title: "Verified in the last hour", description: "The share of GPUs that returned right data in the hour before. It is recorded by the alert rules.", unit: "percentunit", width: 12, height: 8,
			query: `gpu_datapath:verified_in_last_hour`,
		}.history("__auto")).
		WithPanel(panel{
			title: "Why GPUs are skipped", description: "GPUs whose last attempt at some probe was skipped, by reason.", unit: "none", width: 12, height: 8, scale: plain,
			query: `count by (reason) (max by (node, UUID, reason) (@probe_skipped))`,
		}.list("GPUs", true, "reason"))
}
