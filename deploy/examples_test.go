package deploy

import (
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
)

func TestSlurmScripts(t *testing.T) {
	jobs := filepath.Join(t.TempDir(), "jobs")
	run := func(script, gpus string, env ...string) apptest.Output {
		command := exec.Command("examples/slurm/" + script)
		command.Env = append([]string{
			"PATH=" + filepath.Dir(apptest.Binary) + ":/usr/bin:/bin", "SLURM_JOB_ID=7", "SLURM_JOB_GPUS=" + gpus, "CUDA_VISIBLE_DEVICES=0",
			"GPU_DATAPATH_SIMULATE=4", "GPU_DATAPATH_PROBES=vadd", "GPU_DATAPATH_ALLOCATION_DIR=" + jobs, "GPU_DATAPATH_STATE_DIR=" + t.TempDir(),
		}, env...)
		return apptest.Finish(t, command)
	}
	require.Zero(t, run("prolog.sh", ""))
	require.NoDirExists(t, jobs)
	require.Zero(t, run("epilog.sh", "", "GPU_DATAPATH_INJECT=bitflip:0"), "a CPU job")

	require.Zero(t, run("prolog.sh", "2,3"))
	server := apptest.Serve(t, "--simulate=4", "--probes=vadd", "--allocation-dir="+jobs)
	require.Equal(t, []float64{1, 1, 0, 0}, server.Await("probe_success gpu=1", 1).Values("gpu_free"))
	require.Zero(t, run("epilog.sh", "2,3", "GPU_DATAPATH_INJECT=bitflip:0"), "another job's GPU is faulty")
	server.Await("probe_success gpu=3", 1)

	require.Zero(t, run("epilog.sh", "2,3", "GPU_DATAPATH_INJECT=crash:3").Exit, "it could not tell")
	require.Zero(t, run("epilog.sh", "2,3", "GPU_DATAPATH_BUSY=typo").Exit)
	drained := run("epilog.sh", "2,3", "GPU_DATAPATH_INJECT=bitflip:3")
	require.Equal(t, 1, drained.Exit)
	require.Contains(t, drained.Stderr, "GPU 3 vadd fail")
}

func TestTheInitContainerDoesNotPassABadGPUOnRetry(t *testing.T) {
	job, root := read(t, "examples/job.yaml"), t.TempDir()
	require.Regexp(t, `action: FailJob\s+onExitCodes: .*values: \[1(?s:.*)restartPolicy: Never`, job)
	check := documents[object](t, job)[0].Spec.Template.Spec.InitContainers[0]
	require.Zero(t, apptest.Finish(t, check.command(t, root)).Exit)
	require.Equal(t, 1, apptest.Finish(t, check.command(t, root, "--inject=bitflip")).Exit)
	require.Equal(t, 1, apptest.Finish(t, check.command(t, root)).Exit)
}

func TestTheProblemDetectorsRule(t *testing.T) {
	type monitor struct{ Rules []struct{ Args []string } }
	dir := t.TempDir()
	args := strings.Join(documents[monitor](t, read(t, "examples/node-problem-detector.json"))[0].Rules[0].Args, " ")
	status := func() int {
		return apptest.Run(t, strings.Fields(strings.ReplaceAll(args, "/var/lib/gpu-datapath-exporter", dir+"/drill"))...).Exit
	}
	require.Equal(t, 2, status())
	apptest.Check(t, "--simulate=1", "--probes=vadd", "--state-dir="+dir)
	require.Zero(t, status())
	apptest.Check(t, "--simulate=1", "--probes=vadd", "--state-dir="+dir, "--inject=drop")
	require.Equal(t, 1, status())
}
