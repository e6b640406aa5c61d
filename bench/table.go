package main

import (
	"fmt"
	"strings"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

func (s samples) table() string {
	var out strings.Builder
	m := s.median
	row := func(what, target, format string, args ...any) {
		fmt.Fprintf(&out, "| %s | %s | %s |\n", what, fmt.Sprintf(format, args...), target)
	}
	out.WriteString("| What | Measured | Target |\n|---|---|---|\n")
	for _, peer := range [][3]string{{"peer", "its defaults", "20x"}, {"peer16", "`-b 16`, our size", "5x"}} {
		row("`check --probes=host_link,memory` against nvbandwidth with "+peer[1], peer[2],
			"%.1fx (%.3f s against %.2f s)", m(peer[0])/m("matching"), m("matching"), m(peer[0]))
	}
	for _, path := range []verdict.Path{verdict.H2D, verdict.D2H, verdict.H2DKernel, verdict.D2HKernel, verdict.H2DBidir, verdict.D2HBidir} {
		ours, theirs, target := m("matching "+string(path)), m("peer "+peerTests[path]), "within 2%"
		if strings.HasSuffix(string(path), "bidir") {
			target = ""
		}
		row(fmt.Sprintf("`%s` against its defaults; against `-b 16`", path), target, "%.1f GB/s: %+.1f%%; %+.1f%%", ours, 100*(ours/theirs-1), 100*(ours/m("peer16 "+peerTests[path])-1))
	}
	row("`d2d` against its defaults", "", "%.0f GB/s: %+.1f%%", m("matching d2d"), 100*(m("matching d2d")/m("peer "+peerTests[verdict.D2D])-1))
	row("`host_read` latency against its defaults", "", "%.0f ns against %.0f ns", m("matching latency host_read"), m("peer "+peerTests[verdict.HostRead]))
	row("`check --probes=roundtrip,vadd`", "0.31 s", "%.3f s", m("basic"))
	row("`check`", "0.40 s", "%.3f s", m("standard"))
	row("`check --probes=bar`", "0.55 s", "%.3f s", m("bar"))
	row("`check --level=full`", "8 s", "%.2f s, over %.1f%% of free memory", m("full"), m("full free_device_bytes"))
	row("Verifying device memory, in 4 GiB chunks", "3.0 TB/s", "%.2f TB/s", m("full sweep_read")/1e3)
	row("`bar_read`; `bar_write`", "0.7; 10 GB/s", "%.2f; %.1f GB/s", m("bar bar_read"), m("bar bar_write"))
	row("A round's peak GPU memory; the worker's RSS; its CPU time", "600 MiB; 250 MiB; 0.35 s",
		"%.0f MiB; %.0f MiB; %.2f s", m("round gpu memory"), m("round rss"), m("round cpu"))
	row("An idle survey's CPU time; its GPU memory", "50 ms; no context", "%.0f ms; %.0f MiB", m("survey cpu")*1e3, m("survey gpu memory"))
	row("Floor: a process that only creates a context; its CPU time", "", "%.3f s; %.2f s", m("floor"), m("floor cpu"))

	var parts []string
	for _, probe := range probes.Names() {
		if seconds := m("standard time of " + probe); seconds >= 0.001 {
			parts = append(parts, fmt.Sprintf("`%s` %.0f", probe, seconds*1e3))
		}
	}
	row("The probes' own time, standard level", "", "%s ms", strings.Join(parts, ", "))
	return out.String() + "\n" + s.estimate()
}

// estimate adds up a standard round on 8 GPUs from parts that were measured on one.
func (s samples) estimate() string {
	const gpus, pairs = 8, 56
	// Twelve copies of 64 MiB at an assumed 300 GB/s.
	const onNVLink = 12 * 64 * (1 << 20) / 300e9
	m := s.median
	probe := func(name string) float64 { return m("standard time of " + name) }
	var out strings.Builder
	var total float64
	part := func(what string, seconds float64) {
		total += seconds
		fmt.Fprintf(&out, "| %s | %.2f s |\n", what, seconds)
	}
	out.WriteString("| Part of an 8-GPU round | Estimate |\n|---|---|\n")
	part("The survey, as 8 surveys of one GPU", gpus*m("survey"))
	part("8 workers start and exit together", m("eight workers"))
	part("`roundtrip`, `vadd`, `memory` and `copy_api`, on all GPUs together", probe("roundtrip")+probe("vadd")+probe("memory")+probe("copy_api"))
	part("`host_link`, one GPU at a time", gpus*probe("host_link"))
	part("The pairs' worker creates 8 contexts and exits", m("eight contexts"))
	part("56 directions of `peer_copy`, with NVLink assumed at 300 GB/s", pairs*(m("pair")+onNVLink))
	fmt.Fprintf(&out, "| In all (target: 3 s) | %.2f s |\n", total)
	return out.String()
}
