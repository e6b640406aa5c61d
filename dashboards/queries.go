package main

import (
	"fmt"
	"strings"
)

const thisNode = `node="$node"`

func drills(selector string) panel {
	return panel{
		title: "Drills", description: "Nodes that are simulated or have a fault injected. Their results are counted with the rest.",
		unit: "none", width: 3, scale: scale{steps: []step{{0, "text", ""}, {1, "purple", ""}}},
		query: fmt.Sprintf(`count(max by (node) (@build_info{drill="true",%s})) or 0 * count(@build_info{%[1]s})`, selector),
	}.number()
}

// findings has a series for each thing that is wrong.
func findings(selector string) string {
	as := func(status, query string) string {
		return fmt.Sprintf(`label_replace(%s, "status", %q, "", "")`, fmt.Sprintf(query, selector), status)
	}
	return "max by (node, gpu, peer_gpu, probe, status, reason, UUID, drill) (" + strings.Join([]string{
		fmt.Sprintf(`@probe_status{status!="pass",reason!="gpu_lost",%s}`, selector),
		as("corruption latched", `@corruption_latched{%s} == 1`), as("lost", `@gpu_present{%s} == 0`),
		as("driver down", `@driver_error{%s}`), as("state folder", `@state_error{%s}`),
		as("kubelet down", `@pod_resources_up{%s} == 0`), as("paused", `@paused{%s} == 1`),
		as("exporter down", `up{job="gpu-datapath-exporter",%s} == 0`),
	}, " or ") + ")"
}

func shareOfLimit(by, selector string) string {
	return fmt.Sprintf(`max by (%s) (@bandwidth_bytes_per_second{%s} / ignoring (peer_gpu, peer_UUID) group_left @bandwidth_limit_bytes_per_second{%[2]s})`, by, selector)
}

// statusScale numbers the statuses so that the worst is the highest.
var statusScale = scale{named: true, steps: []step{
	{0, green, "pass"}, {1, grey, "stale"}, {2, grey, "skipped"}, {3, yellow, "degraded"}, {4, orange, "error"}, {5, red, "timeout"}, {6, red, "fail"},
}}

// statusCodes gives each verdict its number. A pass that is old, or whose probe has since been skipped, is not green.
func statusCodes(by, selector string) string {
	var parts []string
	for _, status := range statusScale.steps {
		query := fmt.Sprintf(`@probe_status{status=%q,%s}`, status.name, selector)
		switch status.name {
		case "stale":
			query = fmt.Sprintf(`@probe_status{status="pass",%s} and on (UUID, probe) (time() - @probe_last_run_timestamp_seconds{%s}`+
				` > on (node) group_left 3 * max by (node) (@interval_seconds{%[2]s}))`, selector, thisNode)
		case "skipped":
			// A pair's skip is reported on its source GPU.
			query = fmt.Sprintf(`@probe_skipped{%s} or @probe_status{status="pass",%[1]s} and on (UUID, probe) @probe_skipped{%s}`, selector, thisNode)
		}
		parts = append(parts, fmt.Sprintf(`label_replace(%g * (%s), "status", %q, "", "")`, status.from, query, status.name))
	}
	return fmt.Sprintf("max by (%s) (%s)", by, strings.Join(parts, " or "))
}
