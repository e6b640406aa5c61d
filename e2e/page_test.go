package e2e

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
)

// look is what a browser shows of the status page.
type look struct {
	Verdict, Text string
	// Green has the text of everything with a green background.
	Green           []string
	Pairs, Requests int
}

const lookScript = `({
	Verdict: document.querySelector("#verdict").innerText,
	Text: document.body.innerText,
	Green: [...document.querySelectorAll("*")].filter(element => {
		const [r, g, b] = getComputedStyle(element).backgroundColor.match(/\d+/g).map(Number)
		return g > r + 15 && g > b + 15
	}).map(element => element.innerText),
	Pairs: document.querySelectorAll("#pairs td[class]").length,
	Requests: performance.getEntriesByType("resource").length,
})`

func browser(t *testing.T) func(apptest.Server) look {
	apptest.Need(t, "chromium")
	path, err := exec.LookPath("chromium")
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(context.Background(), 3*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(path), chromedp.DisableGPU, chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return func(server apptest.Server) look {
		require.NoError(t, chromedp.Do(ctx, chromedp.Navigate("http://"+server.Address)))
		seen, err := chromedp.Run(ctx, chromedp.Evaluate[look](lookScript))
		require.NoError(t, err)
		require.Zero(t, seen.Requests, "the page loads nothing else")
		return seen
	}
}

func TestTheStatusPage(t *testing.T) {
	t.Parallel()
	open := browser(t)
	n := apptest.NewNode(t, 3, sim.Scenario{})
	pause := filepath.Join(n.Dir, "pause")
	server := apptest.Serve(t, n.Flags("--probes=vadd,host_link,peer_copy", "--pause-file="+pause)...)
	server.Await("probe_success gpu=2 peer_gpu=1", 1)
	healthy := open(server)
	require.Contains(t, healthy.Green, "OK no known fault; 3 of 3 GPUs verified")
	require.Equal(t, 6, healthy.Pairs)
	require.Regexp(t, `Drill \(--simulate=3\)(?s:.*)54\.8 / 63\.0`, healthy.Text)

	busy := sim.GPU{TenantMiB: 600}
	n.Set(with(gpus{0: busy, 1: busy, 2: busy}))
	server.AwaitChange(surveyTime, 4)
	skipped := open(server)
	require.Empty(t, skipped.Green)
	require.Regexp(t, `skipped\s+busy, passed \d+ s ago`, skipped.Text)

	scenario := faulty("bitflip", 1, "vadd")
	scenario.GPUs = gpus{1: {UUID: `GPU-<script>document.write("x")</script>`}}
	n.Set(scenario)
	server.Await("corruption_latched gpu=1", 1)
	server.AwaitChange(surveyTime, 2)
	failing := open(server)
	require.Contains(t, failing.Verdict, "FAIL GPU 1")
	require.NotContains(t, failing.Green, failing.Verdict)
	require.Regexp(t, `leg device_to_host(?s:.*)serial SIM0001(?s:.*)replay: .*'--gpus=GPU-<script>`, failing.Text)

	require.NoError(t, os.WriteFile(pause, nil, 0o600))
	apptest.Eventually(t, "passes to go stale", func() bool {
		time.Sleep(time.Second)
		return len(open(server).Green) == 0
	})
	require.Regexp(t, `Paused(?s:.*)stale`, open(server).Text)
}
