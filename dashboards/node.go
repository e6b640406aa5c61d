package main

import "github.com/grafana/grafana-foundation-sdk/go/dashboard"

func node() *dashboard.DashboardBuilder {
	const n = "{" + thisNode + "}"
	condition := func(title, description, query, bad, good string) panel {
		return panel{
			title: title, description: description, unit: "none", width: 4, query: query,
			scale: scale{named: true, steps: []step{{0, red, bad}, {1, green, good}}},
		}.number()
	}
	rates := func(title, paths string) panel {
		selector := `{` + thisNode + `,path=~"` + paths + `"}`
		return panel{
			title: title, description: "Verified bandwidth, and the hardware's limit. A line holds its value while its GPU is busy.", unit: "Bps", width: 12, height: 9,
			query: `max by (gpu, path) (@bandwidth_bytes_per_second` + selector + `) or label_replace(max by (path) (@bandwidth_limit_bytes_per_second` + selector + `), "gpu", "limit", "", "")`,
		}.history("{{path}} {{gpu}}")
	}
	return board("node", "Node", "One node's GPUs by probes, their bandwidth against its limit, and their links.").WithVariable(nodeVariable()).
		WithPanel(condition("Driver", "Whether the last survey succeeded.", `min(@driver_up`+n+`)`, "down", "up")).
		WithPanel(condition("GPUs", "Whether every GPU that the node has had still answers.", `min(@gpu_present`+n+`)`, "one is lost", "all present")).
		WithPanel(condition("Corruption", "Whether a GPU has returned wrong data that nobody has cleared.", `1 - max(@corruption_latched`+n+`)`, "latched", "none")).
		WithPanel(condition("State folder", "Whether verdicts and evidence are being kept.", `min(@state_up`+n+`)`, "failing", "working")).
		WithPanel(panel{
			title: "Last survey", description: "Time since the exporter last looked at the node.", unit: "s", width: 5,
			scale: scale{steps: []step{{-60, green, ""}, {180, yellow, ""}}}, query: `time() - max(@last_survey_timestamp_seconds` + n + `)`,
		}.number()).
		WithPanel(drills(thisNode)).
		WithPanel(panel{
			title: "GPUs by probes", description: "The last verdict; for peer_copy, the worst of the GPU's pairs. Skipped and stale are grey.", unit: "none", width: 24, height: 10, scale: statusScale,
			query: statusCodes("gpu, probe", thisNode),
		}.matrix("probe")).
		WithPanel(panel{
			title: "What is wrong", description: "The node's status page and `status --format=json` have the evidence. Empty is good.", unit: "none", width: 24, height: 6,
			query: findings(thisNode),
		}.list("", false, "node", "gpu", "peer_gpu", "probe", "status", "reason", "UUID", "drill")).
		WithPanel(panel{
			title: "Bandwidth against its limit", description: "Each path as a share of the hardware's own rate.", unit: "percentunit", width: 14, height: 10, scale: shareScale,
			query: shareOfLimit("gpu, path", thisNode+`,probe!="peer_copy"`),
		}.matrix("path")).
		WithPanel(panel{
			title: "PCIe generation", description: "Under load, and what card and slot can do.", unit: "none", width: 5, height: 10, scale: plain,
			query: `max by (gpu, state) (@pcie_link_generation` + n + `)`,
		}.matrix("state")).
		WithPanel(panel{
			title: "PCIe lanes", description: "Under load, and what card and slot can do.", unit: "none", width: 5, height: 10, scale: plain,
			query: `max by (gpu, state) (@pcie_link_width` + n + `)`,
		}.matrix("state")).
		WithPanel(rates("Host link", "h2d|d2h")).
		WithPanel(rates("Device memory", "d2d|memory_read|memory_write")).
		WithPanel(panel{
			title: "Latency", description: "The time for one word: a GPU's read of host memory, and the CPU's accesses through the BAR.", unit: "s", width: 12, height: 8,
			query: `max by (gpu, path) (@latency_seconds` + n + `)`,
		}.history("{{path}} {{gpu}}")).
		WithPanel(panel{
			title: "Wrong words", description: "32-bit words that have arrived wrong, in all.", unit: "short", width: 12, height: 8,
			query: `sum by (gpu) (max by (gpu, probe, peer_gpu) (@mismatches_total` + n + `))`,
		}.history("GPU {{gpu}}")).
		WithPanel(panel{
			title: "Cards", description: "What a hardware return asks for.", unit: "none", width: 24, height: 10,
			query: `max by (gpu, UUID, model, pci_bus_id, serial, module_id, vbios, driver_version) (@gpu_info` + n + `)`,
		}.list("", false, "gpu", "UUID", "model", "pci_bus_id", "serial", "module_id", "vbios", "driver_version"))
}
