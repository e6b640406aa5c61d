// Package apptest runs the real binary for tests.
package apptest

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/google/renameio/v2"
	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/sim"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// patience is how long a test waits for something that must happen. It measures nothing.
const patience = 90 * time.Second

// Binary is the program under test, once Main has built it.
var Binary string

// Root returns the top of the repository.
func Root() string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "..", "..")
}

// Main builds the binary, and runs a package's tests.
func Main(m *testing.M) int {
	dir, err := os.MkdirTemp("", "gpu-datapath-test")
	if err == nil {
		defer os.RemoveAll(dir)
		Binary = filepath.Join(dir, "gpu-datapath-exporter")
		build := exec.Command("go", "build", "-o", Binary, Root())
		if output, buildErr := build.CombinedOutput(); buildErr != nil {
			err = fmt.Errorf("%w: %s", buildErr, output)
		}
	}
	if err == nil {
		err = os.Chmod(dir, 0o755) // some tests run it as another user
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return m.Run()
}

// Need skips a test that lacks a program, or fails it where REQUIRE_TOOLS is set.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			require.Empty(t, os.Getenv("REQUIRE_TOOLS"), err)
			t.Skipf("%s is not installed; .ci/run installs it", program)
		}
	}
}

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !condition(); time.Sleep(20 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "waited in vain for %s", what)
	}
}

// Output is what a command left.
type Output struct {
	Stdout, Stderr string
	Exit           int
}

// Finish runs a command to its end.
func Finish(t testing.TB, command *exec.Cmd) Output {
	t.Helper()
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	err := command.Run()
	require.NotNil(t, command.ProcessState, err)
	return Output{stdout.String(), stderr.String(), command.ProcessState.ExitCode()}
}

// Tool runs another program, which must succeed, and returns its output.
func Tool(t testing.TB, program string, args ...string) string {
	t.Helper()
	output := Finish(t, exec.Command(program, args...))
	require.Zero(t, output.Exit, "%s %v: %s%s", program, args, output.Stdout, output.Stderr)
	return output.Stdout
}

// Command prepares the binary, with variables added to the environment.
func Command(env []string, args ...string) *exec.Cmd {
	command := exec.Command(Binary, args...)
	command.Env = append(os.Environ(), env...)
	return command
}

// Run runs the binary to its end.
func Run(t testing.TB, args ...string) Output {
	t.Helper()
	return Finish(t, Command(nil, args...))
}

// Report is the output of `check --format=json`.
type Report struct {
	Output
	Summary string
	GPUs    []node.GPU
	Results []verdict.Result
}

// Check runs `check`.
func Check(t testing.TB, args ...string) Report {
	t.Helper()
	return Run(t, append([]string{"check", "--format=json"}, args...)...).Report(t)
}

// Report decodes the output.
func (o Output) Report(t testing.TB) Report {
	t.Helper()
	report := Report{Output: o}
	require.NoError(t, json.Unmarshal([]byte(o.Stdout), &report), o.Stderr)
	return report
}

// Unpassed returns the reason of each result that is no pass, by "GPU probe" or "GPU>PEER probe".
func (r Report) Unpassed() map[string]verdict.Reason {
	reasons := map[string]verdict.Reason{}
	for _, result := range r.Results {
		if result.Status != verdict.Pass {
			reasons[result.Where()+" "+result.Probe] = result.Reason
		}
	}
	return reasons
}

// Node is a simulated node that a test can change while the binary watches it.
type Node struct {
	t    testing.TB
	gpus int
	// Dir is a folder for the test's own files, and Scenario the scenario's path.
	Dir, Scenario string
}

// NewNode makes a node.
func NewNode(t testing.TB, gpus int, scenario sim.Scenario) Node {
	n := Node{t: t, gpus: gpus, Dir: t.TempDir()}
	n.Scenario = filepath.Join(n.Dir, "scenario.json")
	n.Set(scenario)
	return n
}

// Set changes the node.
func (n Node) Set(scenario sim.Scenario) {
	scenario.Journal = filepath.Join(n.Dir, "journal")
	text, err := json.Marshal(scenario)
	require.NoError(n.t, err)
	require.NoError(n.t, renameio.WriteFile(n.Scenario, text, 0o644))
}

// Flags returns the flags that put the binary on the node, and more.
func (n Node) Flags(more ...string) []string {
	return append([]string{fmt.Sprint("--simulate=", n.gpus), "--simulate.scenario=" + n.Scenario}, more...)
}

// Contexts returns the contexts that have ever been created on a GPU.
func (n Node) Contexts(gpu int) (entries []sim.Entry) {
	for _, entry := range sim.ReadJournal(filepath.Join(n.Dir, "journal")) {
		if entry.GPU == gpu {
			entries = append(entries, entry)
		}
	}
	return entries
}
