package deploy

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
)

const fleetNodes = 500

// BenchmarkFleet times every rule and fleet panel on a real Prometheus that scrapes
// 500 nodes of 8 GPUs and holds a week of their bandwidth history. It takes minutes.
func BenchmarkFleet(b *testing.B) {
	apptest.Need(b, "prometheus", "promtool")
	scrapes := map[bool]string{}
	for faulty, inject := range map[bool]string{false: "", true: "peer-bitflip:3"} {
		server := apptest.Serve(b, "--simulate=8", "--inject="+inject)
		server.AwaitChange("probe_runs_total gpu=7 probe=host_link", 4)
		scrapes[faulty] = server.Get("/metrics")
		server.Stop()
	}
	nodes := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		node := r.URL.Query().Get("node")
		w.Header().Set("Content-Type", "text/plain; version=0.0.4")
		_, _ = io.WriteString(w, strings.ReplaceAll(scrapes[strings.HasSuffix(node, "50")], "GPU-51a", "GPU-"+node))
	}))
	defer nodes.Close()
	dir, targets := b.TempDir(), map[string]string{}
	for i := range fleetNodes {
		targets[fmt.Sprint("n", i)] = nodes.Listener.Addr().String()
	}
	apptest.Tool(b, "promtool", "tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=54h", write(b, dir, "history", history(targets)), filepath.Join(dir, "data"))
	write(b, dir, "rules.yaml", strings.Replace(read(b, "alerts/rules.yaml"), "interval: 1h", "interval: 1m", 1))
	server := startPrometheus(b, dir, "global: {scrape_interval: 30s, evaluation_interval: 1m}\nrule_files: [rules.yaml]", targets)
	time.Sleep(3 * time.Minute) // for the rules that build on each other
	require.Len(b, server.query(b, "up == 1"), fleetNodes)
	require.NotEmpty(b, server.query(b, "gpu_datapath:usual_bandwidth"))
	b.Logf("%v series", server.query(b, "sum(scrape_samples_scraped)")[0].Value)

	queries := dashboardQueries(b, "fleet")
	for _, r := range rules(b) {
		queries[r.Alert+r.Record+" "+r.Labels["kind"]] = r.Expr
	}
	for _, name := range slices.Sorted(maps.Keys(queries)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				// Counted, so that the time is the query's and not the encoding of its result.
				server.query(b, "count("+queries[name]+")")
			}
		})
	}
}

func history(nodes map[string]string) string {
	var text strings.Builder
	now := time.Now().Unix()
	for node := range nodes {
		for gpu := range 8 {
			for path := range strings.FieldsSeq("h2d d2h d2d peer_copy") {
				for hour := int64(7 * 24); hour > 3; hour-- {
					fmt.Fprintf(&text, "gpu_datapath:hourly_bandwidth{node=%q,drill=\"true\",UUID=\"GPU-%[1]s%05x-0000-4000-8000-%012[2]x\",path=%q} %d %d\n",
						node, gpu, path, 50_000_000_000+hour*7919%1000, now-hour*3600)
				}
			}
		}
	}
	return text.String() + "# EOF\n"
}
