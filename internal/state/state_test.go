package state

import (
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// testdata/v1 was written by the first release. Never change it: add a folder for each new version.
func TestVersion1OpensWhole(t *testing.T) {
	view := Open("testdata/v1").View()
	require.Nil(t, view.Err)
	s := view.State
	require.Equal(t, verdict.HostToDevice, s.Latches[sim.UUID(1)].Faults[0].Leg)
	require.False(t, s.Cards[sim.UUID(2)].Present)
	exit, line := view.Summary(time.Now(), time.Minute)
	require.Equal(t, verdict.Unhealthy, exit)
	require.Contains(t, line, "GPU 1 (GPU-51a00001) corruption latched")

	original, err := os.ReadFile("testdata/v1/state.json")
	require.NoError(t, err)
	rewritten, err := encode(s)
	require.NoError(t, err)
	var before, after struct{ State any }
	require.NoError(t, json.Unmarshal(original, &before))
	require.NoError(t, json.Unmarshal(rewritten, &after))
	require.Equal(t, before, after, "a field was lost or changed")
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(`{"cards":[{"uuid":"a"}],"records":[{"uuid":"a","peer_uuid":"b","verdict":{"status":"fail"}}],"latches":{"c":{}}}`))
	f.Add([]byte(`null`))
	f.Fuzz(func(t *testing.T, body []byte) {
		// Once as a whole file, and once past the checksum.
		for _, text := range [][]byte{body, seal(body)} {
			s, trouble, err := decode(text)
			require.Equal(t, err == nil, trouble == "")
			if err == nil {
				document := View{State: s}.Document(false, time.Now(), time.Minute)
				require.True(t, len(s.Latches) == 0 || document.ExitCode == verdict.Unhealthy)
			}
		}
	})
}

func storeWithCard(dir string) *Store {
	store := Open(dir)
	store.Observe(node.Survey{GPUs: []node.GPU{{Identity: node.Identity{UUID: "a", PCIBusID: "1"}}}})
	return store
}

func resultOf(probe string, reason verdict.Reason, when time.Time) *verdict.Result {
	result := &verdict.Result{Subject: verdict.Subject{Probe: probe, UUID: "a"}, Status: reason.Status(), Reason: reason, Time: when}
	if reason != "" {
		result.Evidence = &verdict.Evidence{}
	}
	return result
}

func TestARareFailureOutlivesAFloodAndAllPasses(t *testing.T) {
	store := storeWithCard("")
	store.Record(resultOf("vadd", verdict.Mismatch, time.Now()))
	for range 3 * maxFailures {
		store.Record(resultOf("host_link", verdict.Slow, time.Now()))
		store.Record(resultOf("vadd", "", time.Now()))
	}
	view := store.View()
	require.Len(t, view.Failures, maxFailures)
	require.Equal(t, verdict.Mismatch, view.Failures[0].Reason)
	require.Len(t, view.Records, 2)
}

func TestTheLaterRunWinsUnlessTheClockWasSetBack(t *testing.T) {
	subject := verdict.Subject{Probe: "vadd", UUID: "a"}
	for skew, wanted := range map[time.Duration]verdict.Status{-time.Second: verdict.Fail, time.Hour: verdict.Pass} {
		dir := t.TempDir()
		slow, quick := storeWithCard(dir), storeWithCard(dir)
		slow.Record(resultOf("vadd", "", time.Now().Add(-time.Minute)))
		quick.Record(resultOf("vadd", verdict.GPUFault, time.Now().Add(skew)))
		slow.Flush()
		record := Open(dir).View().Records[subject]
		require.Equal(t, wanted, record.Verdict.Status)
		require.Equal(t, Counters{Runs: 2, Failures: 1}, record.Counters)
	}
}

func TestOnlyFreshMeasurementsCountAsRecent(t *testing.T) {
	var record Record
	for _, rate := range []float64{50, 40, 0, 30, 0, 20} {
		result := resultOf("host_link", "", time.Now())
		if result.Paths = []verdict.Rate{{Path: verdict.H2D, BytesPerSecond: rate}}; rate == 0 {
			result.Paths, result.Unjudged = nil, []verdict.Reason{verdict.Slow}
		}
		record.take(*result)
		require.Len(t, record.Verdict.Paths, 1, "the gauge holds its value")
	}
	require.Equal(t, []float64{40, 30, 20}, record.Recent[verdict.H2D])
}
