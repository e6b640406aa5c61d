package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inject"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// These tests are of the promise to keep reporting.

func TestAGPUFallsOffTheBus(t *testing.T) {
	n := apptest.NewNode(t, 8, sim.Scenario{})
	server := apptest.Serve(t, n.Flags("--probes=vadd")...)
	server.Await("gpu_free gpu=7", 1)
	n.Set(with(gpus{3: {Lost: true}}))
	server.Await("gpu_present gpu=3 UUID="+sim.UUID(3)+" pci_bus_id=00000000:1D:00.0", 0)
	server.Await("probe_status gpu=3 reason=gpu_lost", 1)
	scrape := server.AwaitChange("probe_runs_total gpu=7 UUID="+sim.UUID(7), 2)
	require.Equal(t, []float64{1, 1, 1, 0, 1, 1, 1, 1}, scrape.Values("probe_success"))
	require.Equal(t, one(7), scrape.Values("gpus_found"))

	report := apptest.Check(t, n.Flags("--probes=vadd")...)
	require.Equal(t, reasons{"3 vadd": verdict.GPULost}, report.Unpassed())
	require.Equal(t, 1, report.Exit)

	n.Set(sim.Scenario{})
	require.Equal(t, one(1), server.Await("probe_success gpu=3", 1).Values("gpu_present gpu=3"))
}

func TestAGPUThatWasLostFromTheStart(t *testing.T) {
	n := apptest.NewNode(t, 2, with(gpus{0: {Lost: true}}))
	server := apptest.Serve(t, n.Flags("--probes=vadd")...)
	server.Await("gpu_present gpu=0 UUID=unknown-0", 0)
	n.Set(sim.Scenario{})
	server.Await("gpu_present gpu=0", 1)
}

func TestAHangCostsOnlyItsGPU(t *testing.T) {
	t.Parallel()
	report := apptest.Check(t, "--simulate=3", "--inject=hang:1", shortTimeout, "--probes=vadd,host_link,peer_copy")
	wanted := reasons{"1 vadd": verdict.Deadline}
	for _, rest := range []string{"1 host_link", "0>1 peer_copy", "1>0 peer_copy", "1>2 peer_copy", "2>1 peer_copy"} {
		wanted[rest] = verdict.GPUUnresponsive
	}
	require.Equal(t, wanted, report.Unpassed())
	require.Equal(t, 1, report.Exit)
}

// makeUnkillable traces a process and never reaps it, so its parent cannot: the
// nearest that a test can come to a process that sleeps in the kernel.
func makeUnkillable(t *testing.T, pid int) (release func()) {
	done, attached := make(chan struct{}), make(chan error)
	go func() {
		runtime.LockOSThread() // the thread ends with this goroutine, and the tracing with it
		attached <- unix.PtraceSeize(pid)
		<-done
	}()
	release = sync.OnceFunc(func() { close(done) })
	t.Cleanup(release)
	if err := <-attached; err != nil {
		t.Skip("cannot trace: ", err)
	}
	return release
}

func TestAWorkerThatCannotBeKilled(t *testing.T) {
	t.Parallel()
	n := apptest.NewNode(t, 2, faulty(inject.Hang, 0, ""))
	server, worker := hungWorker(t, n, "--probes=vadd", shortTimeout)
	release := makeUnkillable(t, worker.PID)
	server.Await("probe_status gpu=0 status=timeout", 1)
	n.Set(sim.Scenario{})

	scrape := server.AwaitChange("probe_runs_total gpu=1", 4)
	require.Equal(t, one(1), scrape.Values("probe_skipped gpu=0 reason=gpu_unresponsive"))
	require.Equal(t, []float64{0, 1}, scrape.Values("probe_success"))
	require.Len(t, n.Contexts(0), 1)
	release()
	server.Await("probe_success gpu=0", 1)
}

func TestAHungPairWorkerIsNoTenant(t *testing.T) {
	t.Parallel()
	// Pair 0-1 passes, and 0-2 hangs with a context on GPU 1 too.
	n := apptest.NewNode(t, 4, faulty(inject.Hang, 2, "peer_copy"))
	server := apptest.Serve(t, n.Flags("--probes=peer_copy", shortTimeout)...)
	apptest.Eventually(t, "the worker to reach GPU 2", func() bool { return len(n.Contexts(2)) > 0 })
	makeUnkillable(t, n.Contexts(2)[0].PID)

	scrape := server.AwaitChange("probe_runs_total gpu=3", 3)
	require.Equal(t, one(1), scrape.Values("probe_success gpu=1 peer_gpu=3"))
	require.Len(t, scrape.Values("probe_status status=timeout"), 2)
	require.Equal(t, one(1), scrape.Values("probe_status status=timeout gpu=0 peer_gpu=2"))
	require.Empty(t, scrape.Values("probe_skipped reason=busy"))
}

func TestAHungSurvey(t *testing.T) {
	t.Parallel()
	n := apptest.NewNode(t, 1, sim.Scenario{})
	server := apptest.Serve(t, n.Flags("--probes=vadd", shortTimeout)...)
	server.Await("probe_success", 1)
	n.Set(sim.Scenario{HangSurvey: true})
	require.Equal(t, 1, apptest.Check(t, n.Flags("--timeout=100ms")...).Exit)
	scrape := server.Await("driver_up", 0)
	require.Equal(t, one(1), scrape.Values("driver_error reason=driver_hung"))
	require.Equal(t, one(1), scrape.Values("gpu_present"))
	n.Set(sim.Scenario{})
	server.Await("driver_up", 1)
}

func TestACrashCostsOnlyItsProbe(t *testing.T) {
	n := apptest.NewNode(t, 1, faulty(inject.Crash, 0, "host_link"))
	report := apptest.Check(t, n.Flags("--probes=vadd,host_link,memory")...)
	require.Equal(t, reasons{"0 host_link": verdict.WorkerCrashed}, report.Unpassed())
	require.Equal(t, 2, report.Exit)
	require.Len(t, n.Contexts(0), 2)
}

func TestAFaultInVulkanCostsNoOtherProbe(t *testing.T) {
	t.Parallel()
	for kind, reason := range map[inject.Kind]verdict.Reason{inject.Crash: verdict.WorkerCrashed, inject.Hang: verdict.Deadline} {
		n := apptest.NewNode(t, 2, faulty(kind, 0, "bar"))
		require.Equal(t, reasons{"0 bar": reason}, apptest.Check(t, n.Flags("--probes=bar,vadd,peer_copy", shortTimeout)...).Unpassed())
	}
}

func TestErrorsThatEndAContextAreTheGPUsFault(t *testing.T) {
	for code, reason := range map[device.Code]verdict.Reason{214: verdict.ECCError, 220: verdict.NVLinkError, 719: verdict.GPUFault} {
		report := apptest.Check(t, apptest.NewNode(t, 1, with(gpus{0: {CopyError: code}})).Flags("--probes=vadd,memory")...)
		require.Equal(t, reasons{"0 vadd": reason, "0 memory": verdict.GPUUnresponsive}, report.Unpassed())
		require.Equal(t, 1, report.Exit)
	}
}

func TestSetUpErrorsHaveTheirOwnReasonsAndMendUnaided(t *testing.T) {
	n := apptest.NewNode(t, 1, sim.Scenario{Driver: verdict.NoDriver})
	server := apptest.Serve(t, n.Flags("--probes=vadd")...)
	// Until the driver has worked once, nothing is a reason to exit.
	for _, reason := range []verdict.Reason{verdict.DriverMismatch, verdict.DeviceAccessLost, verdict.PermissionDenied} {
		n.Set(sim.Scenario{Driver: reason})
		server.Await("driver_error reason="+string(reason), 1)
		require.Equal(t, one(0), server.AwaitChange(surveyTime, 4).Values("driver_up"))
		require.Equal(t, 2, apptest.Check(t, n.Flags()...).Exit)
	}
	for reason, scenario := range map[string]sim.Scenario{
		"fabric_not_ready": {InitError: 802}, "driver_mismatch": {InitError: 803}, "kernel_refused": with(gpus{0: {OpenError: 222}}),
	} {
		n.Set(scenario)
		require.Equal(t, one(0), server.Await("probe_status status=error reason="+reason, 1).Values("corruption_latched"))
	}
	n.Set(sim.Scenario{})
	server.Await("probe_success", 1)

	n.Set(sim.Scenario{Driver: verdict.DeviceAccessLost})
	apptest.Eventually(t, "the server to exit", server.Exited)
	require.Contains(t, server.Log(), "exiting once")
	require.NotZero(t, server.ProcessState.ExitCode())
}

func TestWhatAWorkerPrintsCorruptsNothing(t *testing.T) {
	const replies = 4
	forged := `{"Results":[{"status":"pass","reason":"","verified_bytes":1}]}` + "\n"
	n := apptest.NewNode(t, 1, sim.Scenario{Noise: map[int]string{1: forged, 2: "\x1b[2J\xff"}, NoiseRepeats: 100_000})
	report := apptest.Check(t, n.Flags("--probes=vadd", "--inject=drop")...)
	require.Equal(t, reasons{"0 vadd": verdict.Mismatch}, report.Unpassed())
	require.NotContains(t, report.Stderr, "\x1b")

	for noise, wanted := range map[string]string{"garbage\n": "not valid", "no end of line": "over the limit of 1048576 bytes", forged: "not valid"} {
		n.Set(sim.Scenario{Noise: map[int]string{replies: noise}, NoiseRepeats: 100_000})
		result := apptest.Check(t, n.Flags("--probes=vadd")...).Results[0]
		require.Equal(t, verdict.WorkerGarbled, result.Reason)
		require.Contains(t, result.Message, wanted)
	}
}

// The real bindings meet libraries that load and refuse to start. The stand-ins also show that only workers load them.
func TestRealLibrariesThatFail(t *testing.T) {
	dir := t.TempDir()
	apptest.Tool(t, "gcc", "-shared", "-fPIC", "-o", filepath.Join(dir, "libnvidia-ml.so.1"), "testdata/failing_nvml.c")
	for code, reason := range map[string]string{"9": "no_driver", "18": "driver_mismatch", "999": "device_access_lost", "4": "permission_denied"} {
		env := []string{"LD_LIBRARY_PATH=" + dir, "NVML_INIT_RETURNS=" + code}
		server := apptest.Listening(t, apptest.Command(env, "--web.listen-address=127.0.0.1:0"))
		server.Await("driver_error reason="+reason, 1)
		maps, err := os.ReadFile(fmt.Sprintf("/proc/%d/maps", server.Process.Pid))
		require.NoError(t, err)
		require.False(t, slices.ContainsFunc([]string{"libnvidia", "libcuda"}, func(name string) bool { return strings.Contains(string(maps), name) }))
		require.Zero(t, server.Stop())
	}
}
