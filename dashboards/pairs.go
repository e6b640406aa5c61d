package main

import "github.com/grafana/grafana-foundation-sdk/go/dashboard"

func pairs() *dashboard.DashboardBuilder {
	const (
		onPairs   = thisNode + `,probe="peer_copy",peer_gpu!=""`
		direction = " Data goes from the row's GPU to the column's."
	)
	rates := func(path, how string) panel {
		return panel{
			title: path, description: how + direction, unit: "Bps", width: 8, height: 10, scale: plain,
			query: `max by (gpu, peer_gpu) (@bandwidth_bytes_per_second{` + onPairs + `,path="` + path + `"})`,
		}.matrix("peer_gpu")
	}
	return board("pairs", "GPU pairs", "Each ordered pair of one node's GPUs.").WithVariable(nodeVariable()).
		WithPanel(panel{
			title: "Verdicts", description: "A bad row and column is a bad GPU; a bad cell is a bad link. A GPU with any skipped pair has its passes in grey." + direction,
			unit: "none", width: 12, height: 10, scale: statusScale, query: statusCodes("gpu, peer_gpu", onPairs),
		}.matrix("peer_gpu")).
		WithPanel(panel{
			title: "Wrong words", description: "32-bit words that have arrived wrong, in all." + direction, unit: "short", width: 12, height: 10, scale: zeroIsGood,
			query: `max by (gpu, peer_gpu) (@mismatches_total{` + onPairs + `} and on (UUID, peer_UUID) @probe_success{` + onPairs + `})`,
		}.matrix("peer_gpu")).
		WithPanel(rates("peer_copy", "By a copy engine.")).
		WithPanel(rates("peer_write", "By a kernel on the source.")).
		WithPanel(rates("peer_read", "By a kernel on the destination.")).
		WithPanel(panel{
			title: "peer_copy against NVLink's limit", description: "Pairs over PCIe have no limit." + direction, unit: "percentunit", width: 10, height: 10, scale: shareScale,
			query: shareOfLimit("gpu, peer_gpu", thisNode+`,path="peer_copy"`),
		}.matrix("peer_gpu")).
		WithPanel(panel{
			title: "Slowest pair of each GPU", description: "The lowest peer_copy bandwidth from each GPU.", unit: "Bps", width: 11, height: 10,
			query: `min by (gpu) (@bandwidth_bytes_per_second{` + onPairs + `,path="peer_copy"})`,
		}.history("GPU {{gpu}}")).
		WithPanel(drills(thisNode))
}
