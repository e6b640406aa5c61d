package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

func TestLinesHaveTheReferenceSums(t *testing.T) {
	require.Equal(t, apptest.Output{Stdout: `DRILL --simulate=1
DEVICE Simulated GPU cc=9.0 sm=8 mem=67108864
ROUNDTRIP bytes=8388608 bad=0 csum=269221888.000000
MAIL the little gpu man says you've got mail
VADD n=32768 bad=0 checksum=12204516.000000
STATUS OK
`}, apptest.Run(t, "check", "--simulate=1", "--probes=roundtrip,vadd", "--format=lines"))

	failed := apptest.Run(t, "check", "--simulate=1", "--probes=roundtrip", "--format=lines", "--inject=truncate")
	require.Regexp(t, `bad=1048576 .* leg=host_to_device\nSTATUS FAIL\n$`, failed.Stdout)
}

func TestJSONHasItsFixedFields(t *testing.T) {
	var report struct {
		GPUs    []any
		Results []map[string]any
	}
	require.NoError(t, json.Unmarshal([]byte(apptest.Check(t, "--simulate=2", "--probes=vadd,peer_copy", "--seed=18446744073709551615").Stdout), &report))
	require.Len(t, report.GPUs, 2)
	for _, result := range report.Results {
		for field := range strings.FieldsSeq("probe gpu uuid status reason mismatches verified_bytes duration_seconds paths") {
			require.NotNil(t, result[field], field)
		}
		require.Equal(t, "18446744073709551615", result["seed"])
		require.Equal(t, result["probe"] == "peer_copy", result["peer_gpu"] != nil && result["peer_uuid"] != nil)
	}
}

func TestEveryFormatShowsADrill(t *testing.T) {
	for format, mark := range map[string]string{"table": "DRILL", "lines": "DRILL", "json": `"drill": true`, "prometheus": `drill="true"`} {
		require.Contains(t, apptest.Run(t, "check", "--simulate=1", "--probes=vadd", "--format="+format).Stdout, mark)
	}
	scrape := apptest.ParseScrape(t, apptest.Run(t, "check", "--simulate=2", "--inject=drop:1", "--probes=vadd", "--format=prometheus").Stdout)
	require.Equal(t, []float64{1, 0}, scrape.Values("probe_success drill=true"))
}

func TestInjectedFaultsReachEveryProbeOfTheirGPUOnly(t *testing.T) {
	legs := map[string]verdict.Leg{
		"roundtrip": verdict.HostToDevice, "vadd": verdict.DeviceToHost, "host_link": verdict.HostToDevice, "memory": verdict.DeviceToDevice,
		"copy_api": verdict.HostToDevice, "gdrcopy": verdict.CPUToBAR, "bar": verdict.CPUToBAR,
	}
	for kind, reason := range (reasons{
		"bitflip": verdict.Mismatch, "drop": verdict.Mismatch, "truncate": verdict.Mismatch, "misplace": verdict.Mismatch,
		"no-kernel": verdict.KernelNotRun, "crash": verdict.WorkerCrashed,
	}) {
		report := apptest.Check(t, "--simulate=2", "--inject="+kind+":1", "--probes=roundtrip,vadd,host_link,memory,copy_api,gdrcopy,bar,peer_copy")
		require.EqualValues(t, reason.Status().Exit(), report.Exit)
		for _, result := range report.Results {
			if result.GPU == 0 && result.PeerGPU == nil {
				require.Equal(t, verdict.Pass, result.Status)
				continue
			}
			require.Equal(t, reason, result.Reason, "%s in %s", kind, result.Probe)
			if reason == verdict.Mismatch && result.PeerGPU == nil {
				require.Equal(t, legs[result.Probe], result.Faults[0].Leg, "%s in %s", kind, result.Probe)
				require.Positive(t, result.Mismatches)
			}
		}
	}
}

func TestSlowTransfersAreDegraded(t *testing.T) {
	report := apptest.Check(t, "--simulate=2", "--inject=slow:1", "--probes=vadd,host_link,memory,peer_copy")
	require.Equal(t, reasons{"1 host_link": verdict.Slow, "1 memory": verdict.Slow, "1>0 peer_copy": verdict.Slow}, report.Unpassed())
	require.Equal(t, 1, report.Exit)
}

func TestEightGPUsHave56Pairs(t *testing.T) {
	sound := apptest.Check(t, "--simulate=8")
	require.Zero(t, sound.Exit)
	require.Len(t, sound.Results, 8*6+56)

	// A GPU that does not wait sends its data on too early, so only the directions from it fail.
	for kind, directions := range map[string][]string{"peer-bitflip": {"3>%d", "%d>3"}, "no-wait": {"3>%d"}} {
		wanted := reasons{}
		for _, peer := range []int{0, 1, 2, 4, 5, 6, 7} {
			for _, direction := range directions {
				wanted[fmt.Sprintf(direction+" peer_copy", peer)] = verdict.Mismatch
			}
		}
		report := apptest.Check(t, "--simulate=8", "--probes=host_link,peer_copy", "--inject="+kind+":3")
		require.Equal(t, wanted, report.Unpassed())
		for _, result := range report.Results {
			if result.Status == verdict.Fail {
				require.Equal(t, verdict.Pass, result.Control)
				require.Equal(t, []string{sim.UUID(3)}, result.Evidence.Suspects)
			}
		}
	}
}

func TestPairsShareOneContextAGPU(t *testing.T) {
	node := apptest.NewNode(t, 4, sim.Scenario{})
	require.Zero(t, apptest.Check(t, node.Flags("--probes=peer_copy")...).Exit)
	for gpu := range 4 {
		require.Len(t, node.Contexts(gpu), 1)
	}
}

func TestASkipIsUnknownOnlyIfItsProbeWasNamed(t *testing.T) {
	unnamed := apptest.Check(t, "--simulate=1")
	require.Equal(t, reasons{"0 peer_copy": verdict.NoPeer}, unnamed.Unpassed())
	require.Zero(t, unnamed.Exit)
	require.Equal(t, 2, apptest.Check(t, "--simulate=1", "--probes=vadd,peer_copy").Exit)
}

func TestTheFullLevelReportsWhatItCovered(t *testing.T) {
	report := apptest.Check(t, "--simulate=2", "--level=full")
	require.Empty(t, report.Unpassed())
	ran := map[string]verdict.Result{}
	for _, result := range report.Results {
		ran[result.Where()+" "+result.Probe] = result
	}
	require.Contains(t, ran, "1 bar")
	require.Contains(t, ran, "1>0 copy_api")
	memory := ran["0 memory"].Coverage[0]
	require.GreaterOrEqual(t, float64(memory.Covered), 0.98*float64(memory.Of))
}

func TestProgressShowsOnATerminal(t *testing.T) {
	terminal, err := pty.Start(apptest.Command(nil, "check", "--simulate=1", "--level=full", "--probes=vadd,memory"))
	require.NoError(t, err)
	defer terminal.Close()
	screen, _ := io.ReadAll(terminal) // ends with EIO
	require.Contains(t, string(screen), "[1/2] memory on GPU 0")
}

func TestEvidenceReplaysTheRun(t *testing.T) {
	first := apptest.Check(t, "--simulate=3", "--inject=drop:2", "--probes=vadd,memory")
	failed := first.Results[len(first.Results)-1]
	require.NotNil(t, failed.Faults[0].CPUMapped)
	again := apptest.Check(t, strings.Fields(failed.Evidence.Replay)[2:]...)
	require.Len(t, again.Results, 1)
	require.Equal(t, failed.Faults[0].First, again.Results[0].Faults[0].First)
}

func TestWithNoDriver(t *testing.T) {
	if _, err := os.Stat("/dev/nvidiactl"); err == nil {
		t.Skip("this machine has a driver")
	}
	for _, format := range []string{"table", "json", "lines", "prometheus"} {
		output := apptest.Run(t, "check", "--format="+format, "--expect-gpus=8")
		require.Equal(t, 2, output.Exit)
		require.Regexp(t, `no_driver: .*--simulate`, output.Stdout+output.Stderr)
	}
	server := apptest.Serve(t)
	server.Await("driver_up", 0)
	require.Equal(t, one(1), server.AwaitChange(surveyTime, 4).Values("driver_error reason=no_driver drill="))
	require.Equal(t, 1, strings.Count(server.Log(), "--simulate"))
	require.Equal(t, "Healthy\n", server.Get("/-/healthy"))
}
