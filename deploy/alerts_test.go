package deploy

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

func TestRulesPassPromtool(t *testing.T) {
	apptest.Need(t, "promtool")
	apptest.Tool(t, "promtool", "check", "config", "alerts/prometheus.yaml")
	apptest.Tool(t, "promtool", "test", "rules", "alerts/rules_test.yaml")
}

func TestEachAlertHasATestAndARunbook(t *testing.T) {
	tests, runbooks := read(t, "alerts/rules_test.yaml"), read(t, "../docs/alerts.md")
	for _, r := range rules(t) {
		if r.Alert == "" {
			continue
		}
		require.Contains(t, tests, `alertname="`+r.Alert+`"`)
		require.Equal(t, "docs/alerts.md#"+strings.ToLower(r.Alert), r.Annotations["runbook_url"])
		require.Regexp(t, `\n### `+r.Alert+`\n\n.*Meaning.*\n.*Impact.*\n.*Diagnosis.*\n.*Mitigation`, runbooks)
		require.NotContains(t, []string{r.Labels["severity"], r.Annotations["summary"], r.Annotations["description"]}, "")
	}
}

// pager is a webhook behind a real Alertmanager.
type pager struct {
	mutex sync.Mutex
	pages map[string]bool
}

func (p *pager) received() []string {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	return slices.Sorted(maps.Keys(p.pages))
}

// await waits for as many pages as are wanted, and a while for any that are not.
func (p *pager) await(t *testing.T, wanted ...string) {
	assert.Eventually(t, func() bool { return len(p.received()) >= len(wanted) }, 90*time.Second, 100*time.Millisecond)
	time.Sleep(5 * time.Second)
	require.ElementsMatch(t, wanted, p.received())
}

// startAlerting runs the shipped rules, with only their waits shortened.
func startAlerting(t *testing.T, targets map[string]string) (prometheus, *pager) {
	apptest.Need(t, "prometheus-alertmanager")
	p, dir, address := &pager{pages: map[string]bool{}}, t.TempDir(), freeAddress(t)
	webhook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var message struct{ Alerts []rule }
		assert.NoError(t, json.NewDecoder(r.Body).Decode(&message))
		p.mutex.Lock()
		defer p.mutex.Unlock()
		for _, alert := range message.Alerts {
			assert.Equal(t, "true", alert.Labels["drill"], alert)
			assert.Regexp(t, `^Drill: [^<{]*`+alert.Labels["node"]+`[^<{]*$`, alert.Annotations["description"])
			p.pages[strings.TrimSpace(strings.TrimPrefix(alert.Labels["alertname"], "GPUDatapath")+" "+alert.Labels["node"]+" "+alert.Labels["gpu"])] = true
		}
	}))
	t.Cleanup(webhook.Close)
	config := fmt.Sprintf("route: {receiver: pager, group_by: ['...'], group_wait: 0s}\nreceivers: [{name: pager, webhook_configs: [{url: %q}]}]", webhook.URL)
	apptest.Start(t, exec.Command("prometheus-alertmanager", "--config.file="+write(t, dir, "alertmanager.yaml", config),
		"--web.listen-address="+address, "--cluster.listen-address=", "--storage.path="+dir))
	awaitReady(t, address)

	// NoTargets keeps its wait, which covers Prometheus's own start.
	write(t, dir, "rules.yaml", regexp.MustCompile(`for: ([125]|1[05])m`).ReplaceAllString(read(t, "alerts/rules.yaml"), "for: 4s"))
	return startPrometheus(t, dir, "global: {scrape_interval: 1s, evaluation_interval: 1s}\nrule_files: [rules.yaml]\n"+
		"alerting: {alertmanagers: [{static_configs: [{targets: ['"+address+"']}]}]}", targets), p
}

// probedOnce returns a node of three GPUs that has ended its first round.
func probedOnce(t *testing.T, scenario sim.Scenario, flags ...string) apptest.Server {
	server := apptest.Serve(t, apptest.NewNode(t, 3, scenario).Flags(append(flags, "--interval=1h", "--probes=vadd,host_link,peer_copy")...)...)
	apptest.Eventually(t, "the first round", func() bool {
		var found struct{ Results, Skipped, Problems []any }
		require.NoError(t, json.Unmarshal([]byte(server.Get("/results")), &found))
		return len(found.Results)+len(found.Skipped) >= 12 || found.Problems != nil || scenario.GPUs[1].Lost && len(found.Results) >= 8
	})
	return server
}

func TestEachFaultPagesAsItself(t *testing.T) {
	apptest.Need(t, "prometheus", "prometheus-alertmanager")
	busy := sim.GPU{TenantMiB: 600}
	down := probedOnce(t, sim.Scenario{})
	targets := map[string]string{
		"busy":      probedOnce(t, sim.Scenario{GPUs: map[int]sim.GPU{0: busy, 1: busy, 2: busy}}).Address,
		"lost":      probedOnce(t, sim.Scenario{GPUs: map[int]sim.GPU{1: {Lost: true}}}).Address,
		"ecc":       probedOnce(t, sim.Scenario{GPUs: map[int]sim.GPU{1: {CopyError: 214}}}).Address,
		"no-driver": probedOnce(t, sim.Scenario{Driver: verdict.NoDriver}).Address,
		"kubelet":   probedOnce(t, sim.Scenario{}, "--kubelet.socket="+t.TempDir()+"/none").Address,
		"down":      down.Address,
	}
	wanted := []string{"GPULost lost 1", "ProbeFailed ecc 1", "DriverTrouble no-driver", "KubeletTrouble kubelet", "ExporterDown down"}
	for kind, alert := range map[string]string{
		"bitflip": "Corruption", "drop": "Corruption", "truncate": "Corruption", "misplace": "Corruption", "no-kernel": "Corruption",
		"peer-bitflip": "Corruption", "no-wait": "Corruption", "slow": "Degraded", "hang": "Hang", "crash": "DriverTrouble",
	} {
		targets[kind], wanted = probedOnce(t, sim.Scenario{}, "--inject="+kind+":1", "--timeout=3s").Address, append(wanted, alert+" "+kind+" 1")
	}
	// Enough sound nodes that the corrupt ones are under a fifth of the fleet.
	healthy := apptest.Serve(t, "--simulate=2", "--interval=2s")
	healthy.Await("probe_success gpu=1 peer_gpu=0", 1)
	for i := range 24 {
		targets[fmt.Sprint("healthy", i)] = healthy.Address
	}

	server, pager := startAlerting(t, targets)
	apptest.Eventually(t, "a scrape", func() bool { return len(server.query(t, `gpu_datapath_driver_up{node="down"}`)) > 0 })
	down.Stop()
	pager.await(t, wanted...)
	require.NotContains(t, apptest.Get(t, string(server)+"/api/v1/rules"), `"health":"err"`)

	t.Run("dashboards", func(t *testing.T) {
		for panel, query := range dashboardQueries(t, "*") {
			// A sound node has data for all but the list of what is wrong.
			node := "healthy0"
			if strings.HasSuffix(panel, "What is wrong") {
				node = "bitflip"
			}
			require.NotEmpty(t, server.query(t, strings.ReplaceAll(query, "$node", node)), panel)
		}
		statuses := func(node string) (codes []float64) {
			query := strings.ReplaceAll(dashboardQueries(t, "node")["node.json: GPUs by probes"], "$node", node)
			for _, sample := range server.query(t, `sort(count_values("code", `+query+`))`) {
				var code float64
				require.NoError(t, json.Unmarshal([]byte(sample.Metric["code"]), &code))
				codes = append(codes, code)
			}
			return codes
		}
		require.Equal(t, []float64{2}, statuses("busy"), "skipped")
		require.ElementsMatch(t, []float64{0, 6}, statuses("peer-bitflip"), "pass and fail")
	})
}

func TestAFleetWideFaultPagesOnce(t *testing.T) {
	apptest.Need(t, "prometheus", "prometheus-alertmanager")
	faulty, targets := probedOnce(t, sim.Scenario{}, "--inject=bitflip"), map[string]string{}
	for i := range 8 {
		targets[fmt.Sprint("node", i)] = faulty.Address
	}
	_, pager := startAlerting(t, targets)
	pager.await(t, "FleetWide")
}
