package probes_test

import (
	"context"
	"flag"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/devicetest"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inject"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

func TestMain(m *testing.M) {
	// Seeded and quick, unless the command line says otherwise.
	_, _, _ = flag.Set("rapid.seed", "1"), flag.Set("rapid.checks", "40"), flag.Set("rapid.nofailfile", "true")
	os.Exit(m.Run())
}

// bench is a pair of rigs, with one fault that they share.
type bench struct {
	rigs  []*probes.Rig
	fault inject.Fault
}

func newBench(t *testing.T, backend devicetest.Backend, light bool) *bench {
	b := &bench{}
	// With one GPU, the pair is two of its contexts.
	for _, i := range []int{0, min(1, len(backend.GPUs)-1)} {
		gpu := backend.GPUs[i]
		sensor, err := backend.Monitor.Open(gpu.Identity)
		require.NoError(t, err)
		site := probes.Site{Identity: gpu.Identity, Sensor: sensor, Light: light, Disturbed: func(bool) bool { return false }}
		rig, err := probes.NewRig(inject.Wrap(backend.Open(t, i), &b.fault), site, probes.All, false)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, rig.Close()) })
		b.rigs = append(b.rigs, rig)
	}
	return b
}

// form is a probe on one GPU or on a pair, at a level.
type form struct {
	probe string
	gpus  int
	level verdict.Level
}

func forms() (all []form) {
	for _, level := range []verdict.Level{verdict.Standard, verdict.Full} {
		for _, probe := range probes.All {
			all = append(all, form{probe.Name, 1, level})
			if probe.OnPairs(level) {
				all = append(all, form{probe.Name, 2, level})
			}
		}
	}
	return all
}

// eachForm runs a test of every form that the back end can pass.
func eachForm(t *testing.T, test func(*testing.T, *bench, form)) {
	devicetest.Each(t, func(t *testing.T, backend devicetest.Backend) {
		b := newBench(t, backend, false)
		for _, f := range forms() {
			t.Run(string(f.level)+"/"+f.probe+[]string{"", "", "/pair"}[f.gpus], func(t *testing.T) {
				b.fault = inject.Fault{}
				if result := b.run(f, 1)[0]; result.Status == verdict.Skipped {
					t.Skip(result.Message)
				}
				test(t, b, f)
			})
		}
	})
}

func (b *bench) run(f form, seed uint64) []verdict.Result {
	options := probes.Options{Level: f.level, Seed: seed, HostBytes: 256 << 20}
	return probes.Named(f.probe).Run(context.Background(), options, b.rigs[:f.gpus]...).Results
}

func faultsOf(results []verdict.Result) (faults []verdict.Fault) {
	for _, result := range results {
		faults = append(faults, result.Faults...)
	}
	return faults
}
