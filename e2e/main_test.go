// Package e2e tests the real binary, on simulated nodes.
package e2e

import (
	"os"
	"testing"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
	// So that a change to the program invalidates the test cache.
	_ "github.com/gpu-datapath/gpu-datapath-exporter/internal/cli"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inject"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

func TestMain(m *testing.M) { os.Exit(apptest.Main(m)) }

type (
	reasons = map[string]verdict.Reason
	gpus    = map[int]sim.GPU
)

const (
	surveyTime = "last_survey_timestamp_seconds"
	// shortTimeout is for tests that wait for a hang. A loaded machine must not trip it.
	shortTimeout = "--timeout=3s"
)

func with(changed gpus) sim.Scenario { return sim.Scenario{GPUs: changed} }

func faulty(kind inject.Kind, gpu int, probe string) sim.Scenario {
	return sim.Scenario{Faults: []inject.Spec{{Kind: kind, GPU: gpu, Probe: probe}}}
}

func one(value float64) []float64 { return []float64{value} }
