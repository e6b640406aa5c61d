package e2e

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
)

func TestFlagsAsPeopleTypeThem(t *testing.T) {
	clean := apptest.Run(t, "check", "--simulate=3", "--gpus=1,2", "--probes=vadd,host_link", "--format=lines", "--seed=5", "--inject=no-kernel:1")
	for _, typed := range [][]string{
		{"--gpus= 2 , 1,", "--probes=Host-Link, VADD,", "--format= Lines ", "--inject=No_Kernel : 1", "--timeout=30 S", "--busy=SKIP,", "--pcie-link=Gen5 x16"},
		{"--gpus", strings.ToUpper(sim.UUID(1)), "--gpus", sim.UUID(2)[4:12], "--probes", "vadd", "--probes", "vadd host_link", "--format", "lines", "--inject", "no-kernel:1"},
		{"--gpus=0000:1b:00.0,1C:00.0", "--probes=vadd,,host_link", "--format=lines", "--inject=no-kernel:1", "--level=", "--wait=0", "--log.level=INFO"},
	} {
		require.Equal(t, clean, apptest.Run(t, append([]string{"check", "--simulate= 3", "--seed=5 "}, typed...)...), typed)
	}
	env := strings.Fields("GPU_DATAPATH_SIMULATE=3 GPU_DATAPATH_GPUS=1,2, GPU_DATAPATH_PROBES=vadd,host_link GPU_DATAPATH_FORMAT=lines " +
		"GPU_DATAPATH_SEED=5 GPU_DATAPATH_INJECT=no-kernel:1 GPU_DATAPATH_LOG_LEVEL=warn GPU_DATAPATH_TIMEOUT= GPU_DATAPATH_DRILL= GPU_DATAPATH_VERSION=1.2")
	require.Equal(t, clean, apptest.Finish(t, apptest.Command(env, "check")))
}

func TestAWrongFlagGetsOneLine(t *testing.T) {
	for line, wanted := range map[string]string{
		"check --probes=vadd,memcpy":            `--probes="memcpy": use one of roundtrip, vadd, host_link`,
		"check --format=yaml":                   `--format="yaml": use one of table, json, lines, prometheus`,
		"check --level=quick":                   `--level="quick": use one of standard, full`,
		"check --simulate=17":                   `--simulate="17": use a whole number from 0 to 16`,
		"check --simulate -1":                   `--simulate="-1"`,
		"check --seed=1e3":                      `--seed="1e3"`,
		"check --timeout=2h":                    `--timeout="2h": use a duration with its unit, from 100ms to 1h`,
		"check --timeout=30":                    `--timeout="30"`,
		"check --inject=melt":                   `--inject="melt": use KIND or KIND:GPU, where KIND is one of bitflip`,
		"check --inject=drop:x":                 `as in drop:3`,
		"check --simulate=2 --inject=drop:2":    `the simulated GPUs are 0 to 1`,
		"check --gpus=first":                    `--gpus="first": use an index`,
		"check --pcie-link=gen9x3":              `--pcie-link="gen9x3"`,
		"check --busy=yes":                      `--busy="yes": use one of skip, probe`,
		"check --interval=1m":                   `unknown flag --interval`,
		"--interval=1ms":                        `--interval="1ms": use a duration with its unit, from 100ms to 1d`,
		"serve --interval=2d":                   `--interval="2d"`,
		"serve --log.format=xml":                `use one of logfmt, json`,
		"serve --web.listen-address=10075":      `use HOST:PORT or :PORT`,
		"serve --web.telemetry-path=/results":   `use a plain path`,
		"serve --web.config.file=/no/such/file": `--web.config.file="/no/such/file"`,
		"status":                                `--state-dir`,
		"clear --state-dir=.":                   `--gpus`,
		"chekc":                                 `unexpected argument chekc`,
	} {
		output := apptest.Run(t, strings.Fields(line)...)
		require.Equal(t, 80, output.Exit, line)
		require.Empty(t, output.Stdout)
		require.Contains(t, output.Stderr, wanted)
		require.Equal(t, 1, strings.Count(output.Stderr, "\n"), line)
	}
}

func TestASelectorThatFitsNoGPUNamesTheChoices(t *testing.T) {
	for selector, wanted := range map[string]string{"5": `"5" matches 0 GPUs`, "GPU-51a0": "matches 2 GPUs"} {
		report := apptest.Check(t, "--simulate=2", "--gpus=0,"+selector)
		require.Equal(t, 2, report.Exit)
		require.Contains(t, report.Stderr, wanted)
		require.Contains(t, report.Stderr, sim.UUID(1))
	}
}
