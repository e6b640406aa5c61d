package exporter

import (
	"flag"
	"fmt"
	"log/slog"
	"math"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/common/model"
	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inject"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/round"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/worker"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

var soakRounds = flag.Int("soak.rounds", 100, "rounds in TestSoak")

func TestMain(m *testing.M) { os.Exit(apptest.Main(m)) }

var soakProbes = []string{"vadd", "host_link", "peer_copy"}

// mishap draws what goes wrong in a round, and the reason that it must give.
func mishap(random *rand.Rand, round int) (inject.Spec, verdict.Reason) {
	spec := inject.Spec{GPU: random.IntN(2), Probe: soakProbes[random.IntN(len(soakProbes))]}
	var reason verdict.Reason
	switch draw := random.IntN(200); {
	case draw == 0 || round == 50:
		spec.Kind, reason = inject.Hang, verdict.Deadline
	case draw < 20:
		spec.Kind, reason = inject.Crash, verdict.WorkerCrashed
	case draw < 30:
		spec.Kind, reason = inject.NoKernel, verdict.KernelNotRun
	case draw < 90:
		spec.Kind, reason = []inject.Kind{inject.Bitflip, inject.Drop, inject.Truncate, inject.Misplace}[draw%4], verdict.Mismatch
	}
	return spec, reason
}

func TestSoak(t *testing.T) {
	n, random := apptest.NewNode(t, 2, sim.Scenario{}), rand.New(rand.NewPCG(4, 4))
	turns := state.Turns(n.Dir)
	config := round.Config{
		Executable: apptest.Binary, Backend: worker.Backend{Simulate: 2, Scenario: n.Scenario}, Level: verdict.Standard,
		Timeout: 3 * time.Second, Periodic: true, LockLinks: turns.LockLinks, Log: slog.New(slog.DiscardHandler),
	}
	for _, name := range soakProbes {
		config.Probes = append(config.Probes, probes.Named(name))
	}
	// The test sets the pace. With no interval, no pair backs off.
	e := New(Config{Runner: &round.Runner{Config: config}, Store: state.Open(n.Dir), Turns: turns})
	step := func() {
		e.done = map[worker.Task]bool{}
		e.step(t.Context())
		e.Store.Flush()
	}
	step()
	defer scrapeAllTheWhile(t, e)()

	var settled footprint
	for i := range *soakRounds {
		spec, reason := mishap(random, i)
		n.Set(sim.Scenario{Faults: []inject.Spec{spec}})
		require.NoError(t, os.RemoveAll(n.Dir+"/journal"))
		start := time.Now()
		step()
		requireVerdicts(t, e.Snapshot(), start, spec, reason)
		require.Empty(t, children(t), "round %d", i)
		if i == *soakRounds/2 {
			settled = measureFootprint(t)
		}
	}
	final := measureFootprint(t)
	t.Logf("halfway %+v, at the end %+v", settled, final)
	// Room for the scrapes in flight, and in a short run for the bounded evidence to fill up.
	require.Less(t, final.heapBytes, settled.heapBytes+2<<20)
	require.LessOrEqual(t, final.goroutines, settled.goroutines+6)
	require.LessOrEqual(t, final.descriptors, settled.descriptors+6)
}

func requireVerdicts(t *testing.T, s *Snapshot, since time.Time, spec inject.Spec, reason verdict.Reason) {
	require.Nil(t, s.Err)
	var struck []verdict.Reason
	for _, task := range (&round.Runner{Config: round.Config{Probes: s.Probes, Level: verdict.Standard}}).Tasks([]node.GPU{{Identity: s.Identities()[0]}, {Identity: s.Identities()[1]}}) {
		for _, subject := range task.Subjects() {
			hit, what := subject.Involves(sim.UUID(spec.GPU)), fmt.Sprintf("%+v under %+v", subject, spec)
			if skip, skipped := s.skip(subject); skipped {
				require.True(t, hit && spec.Kind == inject.Hang && slices.Index(soakProbes, subject.Probe) > slices.Index(soakProbes, spec.Probe), "%s: %s", what, skip.Message)
				continue
			}
			result := s.Records[subject].Verdict
			require.True(t, result.Time.After(since), what)
			if hit && subject.Probe == spec.Probe {
				struck = append(struck, result.Reason)
			} else {
				require.Equal(t, verdict.Pass, result.Status, "%s: %s", what, result.Message)
			}
		}
	}
	require.Equal(t, []verdict.Reason{reason}, slices.Compact(struck), spec)
}

// scrapeAllTheWhile requests every page over and over, and checks that no counter falls.
func scrapeAllTheWhile(t *testing.T, e *Exporter) (stop func()) {
	server := httptest.NewServer(Handler(e.Snapshot, "/metrics"))
	var stopped atomic.Bool
	var scrapers sync.WaitGroup
	for _, page := range []string{"/", ResultsPath} {
		scrapers.Go(func() {
			counters := map[model.Fingerprint]model.SampleValue{}
			for scrapes := 0; !stopped.Load(); scrapes++ {
				for _, sample := range apptest.ParseScrape(t, apptest.Get(t, server.URL+"/metrics")) {
					if strings.HasSuffix(string(sample.Metric[model.MetricNameLabel]), "_total") {
						assert.GreaterOrEqual(t, sample.Value, counters[sample.Metric.Fingerprint()], sample.Metric)
						counters[sample.Metric.Fingerprint()] = sample.Value
					}
				}
				if scrapes%20 == 0 {
					assert.Regexp(t, `(</html>|\})\n$`, lastBytes(apptest.Get(t, server.URL+page)))
				}
				time.Sleep(40 * time.Millisecond)
			}
		})
	}
	return func() {
		stopped.Store(true)
		scrapers.Wait()
		server.Close()
	}
}

func lastBytes(text string) string { return text[max(len(text)-20, 0):] }

type footprint struct {
	heapBytes               uint64
	goroutines, descriptors int
}

// measureFootprint takes the least of a few readings, since a scrape may be in flight.
func measureFootprint(t *testing.T) footprint {
	self, err := procfs.Self()
	require.NoError(t, err)
	descriptors, err := self.FileDescriptorsLen()
	require.NoError(t, err)
	least := footprint{math.MaxUint64, runtime.NumGoroutine(), descriptors}
	for range 10 {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		least.heapBytes = min(least.heapBytes, memory.HeapAlloc)
	}
	return least
}

func children(t *testing.T) (pids []int) {
	processes, err := procfs.AllProcs()
	require.NoError(t, err)
	for _, process := range processes {
		if stat, err := process.Stat(); err == nil && stat.PPID == os.Getpid() {
			pids = append(pids, process.PID)
		}
	}
	return pids
}
