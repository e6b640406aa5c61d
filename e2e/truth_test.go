package e2e

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/device"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inject"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// These tests are of the promise never to lie.

func link(generation, width int) node.Link { return node.Link{Generation: generation, Width: width} }

func TestOnlyThePathThatDeliversZerosFails(t *testing.T) {
	n := apptest.NewNode(t, 2, with(gpus{1: {ZeroPeerReads: true}}))
	report := apptest.Check(t, n.Flags("--probes=peer_copy")...)
	require.Equal(t, reasons{"0>1 peer_copy": verdict.Mismatch}, report.Unpassed())
	failed := report.Results[0]
	require.Equal(t, verdict.PeerRead, failed.Faults[0].Path)
	require.EqualValues(t, failed.Faults[0].Bytes/4, failed.Mismatches)
	require.Equal(t, []verdict.Path{verdict.PeerCopy, verdict.PeerWrite}, []verdict.Path{failed.Paths[0].Path, failed.Paths[1].Path})
	require.Len(t, failed.Paths, 2)
	require.Len(t, failed.Evidence.Suspects, 2, "one pair cannot tell which end is at fault")
}

func TestTheStagedControlPointsAtABadGPU(t *testing.T) {
	for _, result := range apptest.Check(t, "--simulate=2", "--probes=peer_copy", "--inject=bitflip:1").Results {
		require.Equal(t, verdict.Fail, result.Control)
	}
}

func TestPairsWithoutPeerAccessAreSkipped(t *testing.T) {
	n := apptest.NewNode(t, 2, with(gpus{1: {NoPeers: true}}))
	require.Equal(t, reasons{"0>1 peer_copy": verdict.NoPeerAccess, "1>0 peer_copy": verdict.NoPeerAccess}, apptest.Check(t, n.Flags("--probes=peer_copy")...).Unpassed())
}

func TestLinksAreHeldToWhatCardAndSlotCanDo(t *testing.T) {
	card, hidden := link(5, 16), &node.Slot{Card: link(5, 16)}
	for name, c := range map[string]struct {
		gpu      sim.GPU
		declared string
		reason   verdict.Reason
	}{
		"idle at gen1, and gen5 under load": {},
		"gen2 under load":                   {gpu: sim.GPU{Link: link(2, 16)}, reason: verdict.LinkDowntrained},
		"half the lanes":                    {gpu: sim.GPU{Link: link(5, 8)}, reason: verdict.LinkDowntrained},
		"a gen4 slot":                       {gpu: sim.GPU{Link: link(4, 16), Slot: &node.Slot{Card: card, Port: link(4, 16)}}},
		"an x8 slot":                        {gpu: sim.GPU{Link: link(5, 8), Slot: &node.Slot{Card: card, Port: link(5, 8)}}},
		"a gen4 uplink":                     {gpu: sim.GPU{HostRate: 0.5, Slot: &node.Slot{Card: card, Port: card, Uplink: link(4, 16)}}},
		"a hidden gen4 slot":                {gpu: sim.GPU{Link: link(4, 16), Slot: hidden}},
		"gen2 in a hidden slot":             {gpu: sim.GPU{Link: link(2, 16), Slot: hidden}, reason: verdict.LinkDowntrained},
		"below a declared slot":             {gpu: sim.GPU{Link: link(4, 16), Slot: hidden}, declared: "gen5x16", reason: verdict.LinkDowntrained},
		"a declared slot":                   {gpu: sim.GPU{Link: link(4, 8)}, declared: "gen4x8"},
		"a slot declared above the card":    {declared: "gen6x16"},
		"no PCIe to the host":               {gpu: sim.GPU{Link: link(4, 1), HostRate: 0.1, Slot: &node.Slot{}}},
		"65% of the limit":                  {gpu: sim.GPU{HostRate: 0.75}},
		"another VM on a hidden uplink":     {gpu: sim.GPU{HostRate: 0.5, Slot: hidden}},
		"a quarter in a hidden slot":        {gpu: sim.GPU{HostRate: 0.25, Slot: hidden}, reason: verdict.Slow},
		"half of a declared slot":           {gpu: sim.GPU{HostRate: 0.5, Slot: hidden}, declared: "gen5x16", reason: verdict.Slow},
		"49% of the limit":                  {gpu: sim.GPU{HostRate: 0.56}, reason: verdict.Slow},
	} {
		n := apptest.NewNode(t, 1, with(gpus{0: c.gpu}))
		result := apptest.Check(t, n.Flags("--probes=host_link", "--pcie-link="+c.declared)...).Results[0]
		require.Equal(t, c.reason, result.Reason, name)
		require.Len(t, result.Paths, 6, name)
	}
}

func TestAHiddenSlotIsHeldToItsOwnPast(t *testing.T) {
	hidden := &node.Slot{Card: link(5, 16)}
	n := apptest.NewNode(t, 1, with(gpus{0: {Slot: hidden}}))
	flags := n.Flags("--probes=host_link", "--state-dir="+n.Dir)
	require.Zero(t, apptest.Check(t, flags...).Exit)
	n.Set(with(gpus{0: {Slot: hidden, Link: link(5, 8)}}))
	require.Equal(t, reasons{"0 host_link": verdict.LinkDowntrained}, apptest.Check(t, flags...).Unpassed())
}

func TestDisturbedSamplesAreNeitherPublishedNorJudged(t *testing.T) {
	slow := sim.GPU{HostRate: 0.3}
	for name, scenario := range map[string]sim.Scenario{
		"a neighbour fills the uplink":    with(gpus{0: slow, 1: {TenantMiB: 600, Traffic: node.Traffic{PCIeBytesPerSecond: 4e10}}}),
		"and leaves a fair rate":          with(gpus{0: {HostRate: 0.8}, 1: {TenantMiB: 600, Traffic: node.Traffic{PCIeBytesPerSecond: 1e10}}}),
		"a neighbour is between bursts":   with(gpus{0: slow, 1: {TenantMiB: 600, Traffic: node.Traffic{Computing: true}}}),
		"a neighbour's job has just come": with(gpus{0: slow, 1: {Traffic: node.Traffic{PCIeBytesPerSecond: 4e10}}}),
		"neighbours are out of sight":     {Hidden: 7, GPUs: gpus{0: slow}},
		"only far CPUs are allowed":       with(gpus{0: {HostRate: 0.3, LocalCPUs: []int{1023}}}),
	} {
		result := apptest.Check(t, apptest.NewNode(t, 2, scenario).Flags("--probes=host_link", "--gpus=0")...).Results[0]
		require.Equal(t, verdict.Pass, result.Status, name)
		require.Empty(t, result.Paths, name)
	}
	asleep := apptest.NewNode(t, 2, with(gpus{0: slow, 1: {TenantMiB: 600}}))
	require.Equal(t, reasons{"0 host_link": verdict.Slow}, apptest.Check(t, asleep.Flags("--probes=host_link", "--gpus=0")...).Unpassed())
}

func TestNVLinkLimitsCountTheActiveLinks(t *testing.T) {
	n := apptest.NewNode(t, 3, with(gpus{1: {NVLinks: 12}, 2: {PCIePeersOnly: true}}))
	report := apptest.Check(t, n.Flags("--probes=peer_copy")...)
	require.Empty(t, report.Unpassed())
	require.InEpsilon(t, 12*26.562e9, report.Results[0].Paths[0].Limit, 1e-9)
	require.Zero(t, report.Results[1].Paths[0].Limit, "peers over PCIe get a figure and no verdict")
}

func TestCUDAsNumberingIsNotNVMLs(t *testing.T) {
	scenario := faulty(inject.Bitflip, 2, "")
	scenario.CUDAOrder = []int{2, 0, 1}
	n := apptest.NewNode(t, 3, scenario)
	check := func(visible string, flags ...string) apptest.Report {
		command := apptest.Command([]string{"CUDA_VISIBLE_DEVICES=" + visible}, append([]string{"check", "--format=json", "--probes=vadd"}, n.Flags(flags...)...)...)
		return apptest.Finish(t, command).Report(t)
	}
	first := check("0")
	require.Equal(t, reasons{"2 vadd": verdict.Mismatch}, first.Unpassed())
	require.Equal(t, sim.UUID(2), first.Results[0].UUID)
	require.Equal(t, "2 of 2 verified", check("1,"+sim.UUID(1)).Summary)
	require.Equal(t, 2, check("").Exit)
	require.Contains(t, check("1", "--gpus=2").Stderr, "hides")
}

func TestAVerdictStandsWhileItsGPUIsBusy(t *testing.T) {
	for _, busy := range []string{"skip", "probe"} {
		scenario := faulty(inject.Drop, 1, "")
		scenario.GPUs = gpus{0: {HostRate: 0.3}}
		n := apptest.NewNode(t, 2, scenario)
		server := apptest.Serve(t, n.Flags("--probes=host_link", "--busy="+busy)...)
		server.Await("probe_status gpu=1 status=fail", 1)
		before := server.Await("probe_status gpu=0 status=degraded", 1)

		n.Set(with(gpus{0: {TenantMiB: 600}, 1: {TenantMiB: 600}}))
		after := server.AwaitChange(surveyTime, 4)
		for _, selector := range []string{"probe_status gpu=0 status=degraded", "probe_status gpu=1 status=fail", "probe_success", "bandwidth_bytes_per_second"} {
			require.Equal(t, before.Values(selector), after.Values(selector), "%s with --busy=%s", selector, busy)
		}
		server.Stop()
	}
}

func TestACheckAndARoundKeepOutOfEachOthersWay(t *testing.T) {
	n := apptest.NewNode(t, 2, sim.Scenario{})
	flags := n.Flags("--probes=roundtrip,host_link,peer_copy", "--state-dir="+filepath.Join(n.Dir, "state"))
	server := apptest.Serve(t, append(flags, "--interval=100ms")...)
	for range 6 {
		rounds := len(n.Contexts(0))
		apptest.Eventually(t, "a round to hold the GPU", func() bool { return len(n.Contexts(0)) > rounds })
		require.Empty(t, apptest.Check(t, append(flags, "--wait=30s")...).Unpassed())
		require.Empty(t, server.Scrape().Values("probe_skipped"))
	}
	require.NotRegexp(t, "busy|degraded", server.Log())
}

func TestACheckWaitsForABusyGPU(t *testing.T) {
	n := apptest.NewNode(t, 1, faulty(inject.Hang, 0, ""))
	// With no folder in common, all that the check sees of the round is its memory.
	server, _ := hungWorker(t, n, "--timeout=1h")
	n.Set(sim.Scenario{})
	require.Equal(t, reasons{"0 vadd": verdict.Busy}, apptest.Check(t, n.Flags("--probes=vadd", "--wait=100ms")...).Unpassed())
	require.NoError(t, server.Process.Kill())
	require.Zero(t, apptest.Check(t, n.Flags("--probes=vadd", "--wait=1m")...).Exit)
}

func TestOneOfEightIsNotAPass(t *testing.T) {
	busy := gpus{}
	for gpu := 1; gpu < 8; gpu++ {
		busy[gpu] = sim.GPU{TenantMiB: 600}
	}
	output := apptest.Run(t, append([]string{"check", "--wait=0"}, apptest.NewNode(t, 8, with(busy)).Flags()...)...)
	require.Equal(t, 2, output.Exit)
	require.Contains(t, output.Stdout, "1 of 8 verified")

	require.Zero(t, apptest.Check(t, "--simulate=7", "--probes=vadd", "--expect-gpus=7").Exit)
	missing := apptest.Check(t, "--simulate=7", "--probes=vadd", "--expect-gpus=8")
	require.Equal(t, 1, missing.Exit)
	require.Contains(t, missing.Stderr, "7 GPUs answer")
}

func TestAMappingThatFailsIsNoCorruption(t *testing.T) {
	for _, reason := range []verdict.Reason{verdict.GDRCopyError, verdict.NoGDRCopyLibrary, verdict.NoGDRDrv, verdict.GDRDrvPermission} {
		n := apptest.NewNode(t, 1, with(gpus{0: {MapError: map[device.Mapper]verdict.Reason{device.GDRCopy: reason, device.Vulkan: verdict.NoVulkan}}}))
		report := apptest.Check(t, n.Flags("--probes=gdrcopy,bar,vadd")...)
		require.Equal(t, reasons{"0 gdrcopy": reason, "0 bar": verdict.NoVulkan}, report.Unpassed())
		require.Equal(t, 2, report.Exit)
	}
}
