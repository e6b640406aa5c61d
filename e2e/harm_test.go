package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/google/renameio/v2"
	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inject"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// These tests are of the promise never to harm a job.

func TestAGPUThatMustBeLeftAloneGetsNoContext(t *testing.T) {
	cases := []struct {
		gpu    sim.GPU
		reason verdict.Reason
		// checkRuns is set where only a periodic round has to stay away.
		checkRuns bool
	}{
		{gpu: sim.GPU{TenantMiB: 620}, reason: verdict.Busy},
		{gpu: sim.GPU{Processes: 1}, reason: verdict.Busy},
		{gpu: sim.GPU{OccupancyUnknown: true}, reason: verdict.OccupancyUnknown},
		{gpu: sim.GPU{MIG: true}, reason: verdict.MIG},
		{gpu: sim.GPU{Confidential: true}, reason: verdict.ConfidentialComputing},
		{gpu: sim.GPU{Mode: node.Prohibited}, reason: verdict.ComputeProhibited},
		{gpu: sim.GPU{Mode: node.Exclusive}, reason: verdict.ExclusiveMode, checkRuns: true},
		{gpu: sim.GPU{MPS: true}, reason: verdict.MPS, checkRuns: true},
	}
	for _, c := range cases {
		t.Run(string(c.reason), func(t *testing.T) {
			n := apptest.NewNode(t, 2, with(gpus{0: {TenantMiB: 4}, 1: c.gpu}))
			server := apptest.Serve(t, n.Flags("--probes=vadd,peer_copy")...)
			scrape := server.Await("probe_success gpu=0 probe=vadd", 1)
			require.Equal(t, []float64{1, 1}, scrape.Values("probe_skipped gpu=1 reason="+string(c.reason)))
			require.Equal(t, []float64{1, 0}, scrape.Values("gpu_free"))
			require.Empty(t, scrape.Values("probe_success gpu=1"))
			require.Zero(t, server.Stop())
			require.Empty(t, n.Contexts(1))

			report := apptest.Check(t, n.Flags("--probes=vadd", "--wait=0")...)
			if c.checkRuns {
				require.Zero(t, report.Exit)
				return
			}
			require.Equal(t, reasons{"1 vadd": c.reason}, report.Unpassed())
			require.Empty(t, n.Contexts(1))
		})
	}
}

func TestAJobThatArrivesInMidRoundEndsIt(t *testing.T) {
	// vadd makes 7 copies, so the job comes while host_link runs, and slows it.
	n := apptest.NewNode(t, 2, with(gpus{0: {TenantMiB: 600, TenantAfter: 10, HostRate: 0.3}}))
	report := apptest.Check(t, n.Flags("--probes=vadd,host_link,memory,peer_copy", "--wait=0")...)
	require.Equal(t, reasons{"0 memory": verdict.Busy, "0>1 peer_copy": verdict.Busy, "1>0 peer_copy": verdict.Busy}, report.Unpassed())
	require.Empty(t, report.Results[1].Paths)
	require.Len(t, n.Contexts(0), 1)
}

func TestADueGPUIsProbedOnceItIsFree(t *testing.T) {
	n := apptest.NewNode(t, 2, with(gpus{1: {TenantMiB: 600}}))
	server := apptest.Serve(t, n.Flags("--probes=vadd,peer_copy", "--interval=1h")...)
	require.Empty(t, server.Await("probe_success gpu=0 probe=vadd", 1).Values("gpu_last_verified_timestamp_seconds gpu=1"))

	t.Parallel() // two surveys take half a minute
	n.Set(sim.Scenario{})
	require.Empty(t, server.AwaitChange(surveyTime, 1).Values("probe_success gpu=1"), "one free survey is not enough")
	scrape := server.Await("probe_success gpu=1 peer_gpu=0", 1)
	require.Equal(t, []float64{1, 1}, scrape.Values("probe_runs_total probe=vadd"), "GPU 0 was not due again")
	require.Len(t, scrape.Values("gpu_last_verified_timestamp_seconds"), 2)
}

func TestBusyProbeTestsOnlyIntegrity(t *testing.T) {
	n := apptest.NewNode(t, 5, with(gpus{
		0: {TenantMiB: 600, HostRate: 0.2, Link: node.Link{Generation: 2, Width: 16}}, 1: {TenantMiB: 2100},
		2: {OccupancyUnknown: true}, 3: {TenantMiB: 600, Mode: node.Exclusive},
	}))
	report := apptest.Check(t, n.Flags("--busy=probe", "--wait=0", "--probes=host_link")...)
	require.Equal(t, reasons{"1 host_link": verdict.Busy, "2 host_link": verdict.OccupancyUnknown, "3 host_link": verdict.Busy}, report.Unpassed())
	require.Empty(t, report.Results[0].Paths)
	require.NotEmpty(t, report.Results[4].Paths, "a free GPU is timed as usual")

	broken := apptest.Check(t, n.Flags("--busy=probe", "--wait=0", "--gpus=0,4", "--level=full", "--probes=memory,peer_copy", "--inject=bitflip")...)
	require.Equal(t, reasons{"0 memory": verdict.Mismatch, "0>4 peer_copy": verdict.Busy, "4>0 peer_copy": verdict.Busy}, broken.Unpassed())
	require.Empty(t, broken.Results[0].Coverage, "a job's free memory must not be swept")
}

// hungWorker starts a server, and returns it with the worker that hangs on GPU 0.
func hungWorker(t *testing.T, n apptest.Node, flags ...string) (apptest.Server, sim.Entry) {
	server := apptest.Serve(t, n.Flags(flags...)...)
	apptest.Eventually(t, "a worker", func() bool { return len(n.Contexts(0)) > 0 })
	time.Sleep(200 * time.Millisecond) // from its context into its first probe
	return server, n.Contexts(0)[0]
}

func TestThePauseFileEndsAndStopsWorkers(t *testing.T) {
	n := apptest.NewNode(t, 1, faulty(inject.Hang, 0, ""))
	pause := filepath.Join(n.Dir, "pause")
	server, worker := hungWorker(t, n, "--probes=vadd", "--timeout=1h", "--pause-file="+pause)
	require.NoError(t, os.WriteFile(pause, nil, 0o600))
	paused := server.Await("paused", 1)
	require.False(t, worker.Alive())
	require.Empty(t, paused.Values("probe_status"), "a probe that was stopped has no verdict")

	// Any worker that started now would find a broken driver.
	n.Set(sim.Scenario{Driver: verdict.NoDriver})
	require.Never(t, func() bool { return !slices.Equal(server.Scrape().Values("driver_up"), one(1)) }, time.Second, 100*time.Millisecond)
	n.Set(sim.Scenario{})
	require.NoError(t, os.Remove(pause))
	require.Equal(t, one(0), server.Await("probe_success", 1).Values("paused"))
}

func TestNoWorkerOutlivesTheExporter(t *testing.T) {
	server, worker := hungWorker(t, apptest.NewNode(t, 1, faulty(inject.Hang, 0, "")), "--timeout=1h")
	require.Zero(t, server.Stop())
	require.False(t, worker.Alive())

	server, worker = hungWorker(t, apptest.NewNode(t, 1, faulty(inject.Hang, 0, "")), "--timeout=1h")
	require.NoError(t, server.Process.Kill())
	apptest.Eventually(t, "the orphan to end itself", func() bool { return !worker.Alive() })
}

func TestAWorkerIsAskedBeforeItIsKilled(t *testing.T) {
	n := apptest.NewNode(t, 1, sim.Scenario{Noise: map[int]string{2: "hello"}})
	pause := filepath.Join(n.Dir, "pause")
	// The slow probe measures again and again, which leaves time to pause in its middle.
	server, _ := hungWorker(t, n, "--probes=host_link,memory", "--inject=slow", "--pause-file="+pause, "--log.level=debug")
	require.NoError(t, os.WriteFile(pause, nil, 0o600))
	server.Await("paused", 1)
	require.Contains(t, server.Log(), "err=<nil> output=hello")
	require.NotContains(t, server.Log(), "killed")
}

func TestGPUsThatAPrologHasListedAreSkipped(t *testing.T) {
	n := apptest.NewNode(t, 3, faulty(inject.Hang, 0, ""))
	dir := filepath.Join(n.Dir, "jobs")
	server, worker := hungWorker(t, n, "--probes=vadd", "--timeout=1h", "--allocation-dir="+dir)
	require.NoError(t, os.Mkdir(dir, 0o700))
	list := func(gpus string) {
		require.NoError(t, renameio.WriteFile(filepath.Join(dir, "4711"), []byte(gpus), 0o600))
	}

	list("0, " + sim.UUID(2) + ",\r\n")
	server.Await("probe_skipped gpu=2 reason=allocated", 1)
	require.False(t, worker.Alive(), "a new job ends the round in flight")
	require.Equal(t, []float64{0, 1, 0}, server.AwaitChange("probe_runs_total gpu=1", 1).Values("gpu_free"))

	list("no list of GPUs")
	server.Await("probe_skipped gpu=1 reason=busy", 1)
	n.Set(sim.Scenario{})
	require.NoError(t, os.RemoveAll(dir))
	server.Await("probe_success gpu=0", 1)
}

func TestPCIePeersBehindAnIOMMU(t *testing.T) {
	n := apptest.NewNode(t, 3, with(gpus{0: {IOMMU: true}, 2: {IOMMU: true, PCIePeersOnly: true}}))
	server := apptest.Serve(t, n.Flags("--probes=peer_copy")...)
	scrape := server.Await("probe_success gpu=1 peer_gpu=0", 1)
	require.Len(t, scrape.Values("probe_skipped reason=iommu"), 3)
	server.Stop()
	require.Empty(t, n.Contexts(2))
	require.Zero(t, apptest.Check(t, n.Flags("--probes=peer_copy")...).Exit)
}

func TestAPairThatFaultsIsRetriedEverLater(t *testing.T) {
	n := apptest.NewNode(t, 2, faulty(inject.PeerBitflip, 0, ""))
	server := apptest.Serve(t, n.Flags("--probes=vadd,peer_copy")...)
	var faultTimes []float64
	for faults := 1.0; faults <= 4; faults++ {
		faultTimes = append(faultTimes, server.Await("probe_failures_total gpu=0 probe=peer_copy", faults).Values("probe_last_run_timestamp_seconds gpu=0 probe=peer_copy")...)
	}
	// A lower bound, which load cannot break: 7.5 intervals after the third fault.
	require.GreaterOrEqual(t, faultTimes[3]-faultTimes[2], 1.49)
	require.Equal(t, one(0), server.Await("probe_skipped gpu=0 reason=backoff", 1).Values("probe_success gpu=0 peer_gpu=1"))
	n.Set(sim.Scenario{})
	server.Await("probe_success gpu=0 peer_gpu=1", 1)
}
