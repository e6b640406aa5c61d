package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

func status(t *testing.T, dir string, flags ...string) apptest.Output {
	output := apptest.Run(t, append([]string{"status", "--drill", "--state-dir=" + dir}, flags...)...)
	if len(flags) == 0 {
		require.Regexp(t, `^.{1,80}\n$`, output.Stdout)
	}
	return output
}

func stored(t *testing.T, dir string) (document state.Document) {
	require.NoError(t, json.Unmarshal([]byte(status(t, dir, "--format=json").Stdout), &document))
	return document
}

func TestCorruptionIsLatchedUntilCleared(t *testing.T) {
	dir := t.TempDir()
	flags := []string{"--simulate=2", "--probes=vadd,memory", "--state-dir=" + dir}
	require.Equal(t, 2, status(t, dir).Exit, "nothing is stored yet")
	server := apptest.Serve(t, flags...)
	server.Await("probe_success gpu=1 probe=memory", 1)
	require.Equal(t, apptest.Output{Stdout: "DRILL OK no known fault; 2 of 2 GPUs verified\n"}, func() apptest.Output {
		server.AwaitChange(surveyTime, 2)
		return status(t, dir)
	}())

	found := apptest.Check(t, append(flags[:1:1], "--state-dir="+dir, "--probes=memory", "--inject=bitflip:1")...)
	require.EqualValues(t, 1, found.Results[1].Mismatches)
	require.False(t, found.Results[1].Evidence.LastPass.IsZero())
	require.Equal(t, one(1), server.Await("corruption_latched gpu=1", 1).Values("mismatches_total gpu=1 probe=memory"))

	require.Equal(t, []float64{0, 1}, server.Await("probe_success gpu=1 probe=memory", 1).Values("corruption_latched"))
	require.Zero(t, server.Stop())
	server = apptest.Serve(t, flags...)
	require.Equal(t, []float64{0, 1}, server.Scrape().Values("corruption_latched"))

	passing := apptest.Check(t, flags...)
	require.Empty(t, passing.Unpassed())
	require.Equal(t, 1, passing.Exit)
	require.Zero(t, apptest.Check(t, append(flags, "--gpus=0")...).Exit, "another GPU's job may run")
	require.Equal(t, apptest.Output{Stdout: "DRILL FAIL GPU 1 (GPU-51a00001) corruption latched by memory\n", Exit: 1}, status(t, dir))
	require.Equal(t, found.Results[1], *stored(t, dir).GPUs[1].Latch)
	require.Contains(t, server.Get("/results"), found.Results[1].Evidence.Replay)

	require.Equal(t, 2, apptest.Run(t, "status", "--state-dir="+dir).Exit, "a drill leaves the real state empty")
	require.Equal(t, 2, apptest.Run(t, "clear", "--state-dir="+dir, "--gpus="+sim.UUID(1)).Exit)
	require.Equal(t, 2, apptest.Run(t, "clear", "--drill", "--state-dir="+dir, "--gpus=1,7").Exit)
	require.Equal(t, 1, status(t, dir).Exit, "a clear that was refused changes nothing")

	require.Zero(t, apptest.Run(t, "clear", "--drill", "--state-dir="+dir, "--gpus="+sim.UUID(1)).Exit)
	server.Await("corruption_latched gpu=1", 0)
	require.Zero(t, status(t, dir).Exit)
	require.Zero(t, apptest.Check(t, flags...).Exit)
	require.Len(t, stored(t, dir).Failures, 1, "the evidence stays")
}

func TestVerdictsAndTimesSurviveARestart(t *testing.T) {
	dir := t.TempDir()
	flags := []string{"--simulate=2", "--probes=host_link,peer_copy", "--state-dir=" + dir, "--interval=1h"}
	server := apptest.Serve(t, flags...)
	before := server.Await("probe_success gpu=1 peer_gpu=0", 1)
	require.Zero(t, server.Stop())

	pause := filepath.Join(dir, "pause")
	require.NoError(t, os.WriteFile(pause, nil, 0o600))
	after := apptest.Serve(t, append(flags, "--pause-file="+pause)...).Scrape()
	for name := range strings.FieldsSeq("probe_success probe_runs_total probe_last_success_timestamp_seconds bandwidth_bytes_per_second") {
		require.NotEmpty(t, after.Values(name))
		require.Equal(t, before.Values(name), after.Values(name))
	}
}

func TestCardsThatGoAndCome(t *testing.T) {
	n := apptest.NewNode(t, 3, sim.Scenario{})
	flags := n.Flags("--probes=vadd,peer_copy", "--state-dir="+n.Dir)
	apptest.Check(t, append(flags, "--inject=bitflip:1")...)

	n.Set(with(gpus{1: {Removed: true}}))
	server := apptest.Serve(t, flags...)
	scrape := server.Await("gpu_present UUID="+sim.UUID(1)+" pci_bus_id=00000000:1B:00.0", 0)
	require.Equal(t, one(1), scrape.Values("gpu_present gpu=1 UUID="+sim.UUID(2)), "the card behind it has moved up")

	const replacement = "GPU-0badcafe-0000-4000-8000-000000000000"
	n.Set(with(gpus{1: {UUID: replacement}}))
	scrape = server.Await("probe_success probe=vadd UUID="+replacement, 1)
	require.Equal(t, []float64{0, 0, 0}, scrape.Values("corruption_latched"))
	require.NotContains(t, server.Get("/metrics"), sim.UUID(1))
	require.Contains(t, server.Get("/results"), sim.UUID(1), "its evidence stays, for the return")

	n.Set(with(gpus{1: {Removed: true}}))
	server.Await("probe_status probe=vadd reason=gpu_lost", 1)
	server.AwaitChange(surveyTime, 1)
	require.Contains(t, status(t, n.Dir).Stdout, "FAIL GPU 1 (GPU-0badcafe) lost")
	require.Contains(t, apptest.Run(t, "clear", "--drill", "--state-dir="+n.Dir, "--gpus="+replacement).Stdout, "retired")
	require.Equal(t, []float64{1, 1}, server.AwaitChange(surveyTime, 3).Values("gpu_present"))
}

func TestACheckInAJobsContainerSeesOnlyItsOwn(t *testing.T) {
	n := apptest.NewNode(t, 3, sim.Scenario{})
	flags := n.Flags("--probes=vadd", "--state-dir="+n.Dir)
	apptest.Check(t, flags...)
	n.Set(sim.Scenario{Hidden: 2, GPUs: gpus{0: {Removed: true}, 1: {Removed: true}}})
	require.Equal(t, reasons{"0 vadd": verdict.Mismatch}, apptest.Check(t, append(flags, "--inject=drop")...).Unpassed())
	require.Equal(t, "DRILL FAIL GPU 2 (GPU-51a00002) corruption latched by vadd\n", status(t, n.Dir).Stdout)
}

func TestOldGoodNewsIsUnknown(t *testing.T) {
	t.Parallel()
	good, bad := t.TempDir(), t.TempDir()
	apptest.Check(t, "--simulate=1", "--probes=vadd", "--state-dir="+good)
	apptest.Check(t, "--simulate=1", "--probes=vadd", "--state-dir="+bad, "--inject=drop")
	time.Sleep(1100 * time.Millisecond)
	require.Equal(t, 2, status(t, good, "--max-age=1s").Exit)
	require.Equal(t, 1, status(t, bad, "--max-age=1s").Exit)
}

func TestAFileThatCannotBeTrustedIsLeftAlone(t *testing.T) {
	sample, err := os.ReadFile(filepath.Join(apptest.Root(), "internal/state/testdata/v1/state.json"))
	require.NoError(t, err)
	for _, c := range [][2]string{
		{"damaged", ""}, {"damaged", "{}"}, {"damaged", string(sample[:len(sample)/2])},
		{"damaged", strings.Replace(string(sample), `"latches":`, `"latchez":`, 1)},
		{"newer", `{"version":2,"crc32":"now a string"}`},
	} {
		dir := t.TempDir()
		path, flags := filepath.Join(dir, "drill", "state.json"), []string{"--simulate=1", "--probes=vadd", "--state-dir=" + dir}
		require.NoError(t, os.Mkdir(filepath.Dir(path), 0o700))
		require.NoError(t, os.WriteFile(path, []byte(c[1]), 0o600))

		report := apptest.Check(t, flags...)
		require.Empty(t, report.Unpassed())
		require.Equal(t, 2, report.Exit)
		require.Contains(t, report.Stderr, path+" is "+c[0])
		require.Equal(t, 2, status(t, dir).Exit)
		require.Equal(t, 2, apptest.Run(t, "clear", "--drill", "--state-dir="+dir, "--gpus=0").Exit)

		server := apptest.Serve(t, flags...)
		scrape := server.Await("probe_success", 1)
		require.Equal(t, one(0), scrape.Values("state_up"))
		require.Equal(t, one(1), scrape.Values("state_error reason="+c[0]))
		require.Empty(t, scrape.Values("corruption_latched"))
		server.AwaitChange(surveyTime, 1)
		kept, err := os.ReadFile(path)
		require.NoError(t, err)
		require.Equal(t, c[1], string(kept))

		require.NoError(t, os.Remove(path))
		server.Await("corruption_latched", 0)
		server.Stop()
	}
}

func TestAFullDiskLosesNothing(t *testing.T) {
	n := apptest.NewNode(t, 2, sim.Scenario{})
	flags := n.Flags("--probes=vadd", "--state-dir="+n.Dir)
	apptest.Check(t, append(flags, "--inject=drop:0")...)
	server := apptest.Serve(t, flags...)
	server.Await("probe_success gpu=0", 1)

	// A limit on the size of files fails writes in mid-file, as a full disk does. The log is under it.
	limit := func(bytes uint64) {
		require.NoError(t, unix.Prlimit(server.Process.Pid, syscall.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	limit(4000)
	server.Await("state_error reason=unwritable", 1)
	require.Contains(t, server.Log(), "file too large")
	n.Set(faulty("bitflip", 1, ""))
	server.Await("corruption_latched gpu=1", 1)
	n.Set(sim.Scenario{})
	failures := server.Await("probe_success gpu=1", 1).Values("probe_failures_total gpu=1")
	document := stored(t, n.Dir)
	require.True(t, document.GPUs[0].Latched && !document.GPUs[1].Latched)

	limit(unix.RLIM_INFINITY)
	require.Equal(t, failures, server.Await("state_up", 1).Values("probe_failures_total gpu=1"))
	require.True(t, stored(t, n.Dir).GPUs[1].Latched)
}

func TestAReadOnlyFolderIsStillRead(t *testing.T) {
	dir, err := os.MkdirTemp("", "state")
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	flags := []string{"check", "--simulate=2", "--probes=vadd", "--state-dir=" + dir}
	apptest.Run(t, append(flags, "--inject=drop:1")...)
	require.NoError(t, errors.Join(os.Chmod(dir, 0o755), os.Chmod(filepath.Join(dir, "drill"), 0o555)))
	defer func() { require.NoError(t, os.Chmod(filepath.Join(dir, "drill"), 0o755)) }()
	for gpu, exit := range []int{0, 1} {
		command := apptest.Command(nil, append(flags, fmt.Sprint("--gpus=", gpu))...)
		if os.Getuid() == 0 {
			command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		output := apptest.Finish(t, command)
		require.Equal(t, exit, output.Exit, output)
		require.Contains(t, output.Stdout, "is unwritable")
	}
}

func failingCheck(dir string, seed int) []string {
	return []string{"check", "--simulate=1", "--probes=memory", "--inject=bitflip", "--format=lines", "--state-dir=" + dir, fmt.Sprint("--seed=", seed)}
}

func storedSeeds(t *testing.T, dir string) (seeds []int) {
	document := stored(t, dir)
	require.Empty(t, document.Problems)
	for _, failure := range document.Failures {
		seeds = append(seeds, int(failure.Seed))
	}
	return seeds
}

func TestTwentyWritersAtOnceLoseNothing(t *testing.T) {
	dir := t.TempDir()
	var writers sync.WaitGroup
	var seeds []int
	for seed := range 20 {
		seeds = append(seeds, seed)
		writers.Go(func() { assert.Equal(t, 1, apptest.Run(t, failingCheck(dir, seed)...).Exit) })
	}
	writers.Wait()
	require.ElementsMatch(t, seeds, storedSeeds(t, dir))
	require.Equal(t, one(20), apptest.Serve(t, "--simulate=1", "--state-dir="+dir).Scrape().Values("mismatches_total probe=memory"))
}

func TestWritersKilledAtRandomLoseNothing(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(5, 5))
	start := time.Now()
	apptest.Run(t, failingCheck(dir, 0)...)
	lifetime, recorded := time.Since(start), []int{0}
	for seed := 1; seed <= 100; seed++ {
		writer := apptest.Command(nil, failingCheck(dir, seed)...)
		kill := time.Duration((0.4 + random.Float64()) * float64(lifetime))
		require.NoError(t, writer.Start())
		timer := time.AfterFunc(kill, func() { _ = writer.Process.Kill() })
		_ = writer.Wait()
		timer.Stop()
		if writer.ProcessState.Exited() {
			recorded = append(recorded, seed)
		}
		// Whatever a reader has seen once counts as recorded too.
		now := storedSeeds(t, dir)
		require.Subset(t, now, recorded)
		recorded = now
	}
	apptest.Run(t, failingCheck(dir, 0)...)
	leftovers, err := filepath.Glob(filepath.Join(dir, "drill", ".*"))
	require.NoError(t, err)
	require.Empty(t, leftovers)
}
