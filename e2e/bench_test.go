package e2e

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
)

// BenchmarkScrape scrapes 8 GPUs as Prometheus does, with gzip, beside a server that only sends the same text.
func BenchmarkScrape(b *testing.B) {
	dir := b.TempDir()
	flags := []string{"--simulate=8", "--state-dir=" + dir}
	for range 2 {
		apptest.Check(b, flags...)
	}
	server := apptest.Serve(b, append(flags, "--interval=1h")...)
	server.Await("probe_runs_total gpu=7 probe=peer_copy", 3*7)
	text := server.Get("/metrics")
	limit := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, text) }))
	defer limit.Close()

	times := map[string][]float64{}
	for b.Loop() {
		for _, url := range []string{"http://" + server.Address + "/metrics", limit.URL} {
			start := time.Now()
			apptest.Get(b, url)
			times[url] = append(times[url], time.Since(start).Seconds()*1e3)
		}
	}
	p99 := func(url string) float64 { return slices.Sorted(slices.Values(times[url]))[len(times[url])*99/100] }
	process, err := procfs.NewProc(server.Process.Pid)
	require.NoError(b, err)
	status, err := process.NewStatus()
	require.NoError(b, err)
	b.ReportMetric(p99("http://"+server.Address+"/metrics"), "p99-ms")
	b.ReportMetric(p99(limit.URL), "limit-p99-ms")
	b.ReportMetric(float64(status.VmHWM)/(1<<20), "peak-RSS-MiB")
	b.ReportMetric(float64(len(apptest.ParseScrape(b, text))), "series")
}

// BenchmarkPairs shows that time and memory grow no faster than the number of pairs.
func BenchmarkPairs(b *testing.B) {
	for _, count := range []int{2, 8, 16} {
		for _, probes := range []string{"peer_copy", ""} {
			b.Run(fmt.Sprintf("gpus=%d/probes=%s", count, probes), func(b *testing.B) {
				var largest int64
				for b.Loop() {
					check := apptest.Command(nil, "check", fmt.Sprint("--simulate=", count), "--probes="+probes)
					require.Zero(b, apptest.Finish(b, check).Exit)
					largest = max(largest, check.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
				}
				b.ReportMetric(b.Elapsed().Seconds()*1e3/float64(b.N*count*(count-1)), "ms/pair")
				b.ReportMetric(float64(largest)/1024, "largest-process-MiB")
			})
		}
	}
}
