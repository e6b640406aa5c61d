package e2e

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/bcrypt"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
)

var update = flag.Bool("update", false, "rewrite the golden scrape")

func TestGoldenScrape(t *testing.T) {
	server := apptest.Serve(t, "serve", "--simulate=2", "--interval=1h", "--expect-gpus=2")
	server.Await("probe_success gpu=1 peer_gpu=0", 1)
	scrape := server.Get("/metrics")
	problems, err := promlint.New(strings.NewReader(scrape)).Lint()
	require.NoError(t, err)
	require.Empty(t, problems)
	require.Equal(t, strings.Count(scrape, `drill="true"`), len(apptest.ParseScrape(t, scrape)), "every series is marked")

	scrape = regexp.MustCompile(`(?m)^.*process_.*\n`).ReplaceAllString(scrape, "")
	scrape = regexp.MustCompile(`(?m)^(\w+(?:timestamp|duration)_seconds\{.*\}) .*$`).ReplaceAllString(scrape, "$1 0")
	scrape = regexp.MustCompile(`(goversion|revision|,version)="[^"]*"`).ReplaceAllString(scrape, `$1="any"`)
	const path = "testdata/scrape.golden"
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(scrape), 0o600))
	}
	golden, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(golden), scrape, "if the change is meant, run this test with -update")
}

func TestEightGPUsStayWithin1300Series(t *testing.T) {
	t.Parallel()
	n := apptest.NewNode(t, 8, sim.Scenario{})
	// The most there are: what a full check has stored, three rounds of history, and then a job on every GPU.
	require.Zero(t, apptest.Check(t, n.Flags("--level=full", "--state-dir="+n.Dir)...).Exit)
	server := apptest.Serve(t, n.Flags("--state-dir="+n.Dir)...)
	server.AwaitChange("probe_last_run_timestamp_seconds gpu=7 probe=host_link", 3)
	busy := gpus{}
	for gpu := range 8 {
		busy[gpu] = sim.GPU{TenantMiB: 600}
	}
	n.Set(with(busy))
	server.Await("probe_skipped gpu=7 probe=vadd", 1)
	scrape := server.AwaitChange(surveyTime, 1)
	require.Len(t, scrape.Values("probe_success probe=peer_copy"), 56)
	require.LessOrEqual(t, len(scrape), 1300)
}

func TestLogsSpeakOnlyOfChanges(t *testing.T) {
	n := apptest.NewNode(t, 1, sim.Scenario{})
	server := apptest.Serve(t, n.Flags("--probes=vadd", "--log.format=json")...)
	for _, scenario := range []sim.Scenario{{}, faulty("drop", 0, ""), with(gpus{0: {TenantMiB: 600}}), {}} {
		n.Set(scenario)
		server.AwaitChange(surveyTime, 5)
	}
	require.Zero(t, server.Stop())
	statuses := regexp.MustCompile(`"status":"\w+"`).FindAllString(server.Log(), -1)
	require.Equal(t, []string{`"status":"pass"`, `"status":"fail"`, `"status":"skipped"`, `"status":"pass"`}, statuses)
	require.Regexp(t, `leg device_to_host.*serial SIM0000.*last pass: 2.*replay: `, server.Log())
}

func TestRoundsLeaveNothingBehind(t *testing.T) {
	server := apptest.Serve(t, "--simulate=2", "--probes=vadd,peer_copy", "--state-dir="+t.TempDir())
	process, err := procfs.NewProc(server.Process.Pid)
	require.NoError(t, err)
	self, err := procfs.Self()
	require.NoError(t, err)
	inherited, err := self.FileDescriptorTargets()
	require.NoError(t, err)
	server.AwaitChange("probe_runs_total", 8)
	apptest.Eventually(t, "a moment with no pipe, lock or worker", func() bool {
		targets, err := process.FileDescriptorTargets()
		return err == nil && !slices.ContainsFunc(targets, func(target string) bool {
			return regexp.MustCompile(`^pipe:|pidfd|\.lock|state\.json`).MatchString(target) && !slices.Contains(inherited, target)
		})
	})
}

func TestOnlyItsOwnPathsAreServed(t *testing.T) {
	server := apptest.Serve(t, "--simulate=1", "--probes=vadd", "--web.telemetry-path={gpus}")
	require.Contains(t, server.Get("/{gpus}"), "gpu_datapath_build_info")
	for request, code := range map[[2]string]int{{"GET", "/debug/pprof/"}: 404, {"GET", "/metrics"}: 404, {"POST", "/results"}: 405} {
		prepared, err := http.NewRequest(request[0], "http://"+server.Address+request[1], nil)
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(prepared)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, code, response.StatusCode, request)
	}

	taken := apptest.Run(t, "--simulate=1", "--web.listen-address="+server.Address)
	require.NotZero(t, taken.Exit)
	require.Contains(t, taken.Stderr, "address already in use")
}

func TestAClientThatNeverFinishesIsCutOff(t *testing.T) {
	t.Parallel()
	connection, err := net.Dial("tcp", apptest.Serve(t, "--simulate=1", "--probes=vadd", "--interval=1h").Address)
	require.NoError(t, err)
	defer connection.Close()
	_, err = fmt.Fprint(connection, "GET /metrics HTTP/1.1\r\n")
	require.NoError(t, errors.Join(err, connection.SetDeadline(time.Now().Add(time.Minute))))
	_, err = io.ReadAll(connection)
	require.NoError(t, err)
}

func TestTLSAndBasicAuth(t *testing.T) {
	// Only for its certificate, which is valid for loopback, and for a client that trusts it.
	donor := httptest.NewTLSServer(nil)
	defer donor.Close()
	key, err := x509.MarshalPKCS8PrivateKey(donor.TLS.Certificates[0].PrivateKey)
	require.NoError(t, err)
	hash, err := bcrypt.GenerateFromPassword([]byte("secret"), bcrypt.MinCost)
	require.NoError(t, err)
	dir := t.TempDir()
	for name, content := range map[string][]byte{
		"cert.pem": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: donor.Certificate().Raw}),
		"key.pem":  pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}),
		"web.yml":  fmt.Appendf(nil, "tls_server_config: {cert_file: cert.pem, key_file: key.pem}\nbasic_auth_users: {prometheus: %q}\n", hash),
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	server := apptest.Serve(t, "--simulate=1", "--probes=vadd", "--web.config.file="+filepath.Join(dir, "web.yml"))
	for prefix, code := range map[string]int{"https://prometheus:secret@": 200, "https://prometheus:guess@": 401, "https://": 401, "http://": 400} {
		response, err := donor.Client().Get(prefix + server.Address + "/results")
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, code, response.StatusCode, prefix)
	}
}
