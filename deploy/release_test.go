package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
)

const version = "1.2.3"

// requireWorks runs a simulated round with a command that ends in the exporter, and checks its version.
func requireWorks(t *testing.T, command ...string) {
	run := func(args ...string) string { return apptest.Tool(t, command[0], append(command[1:], args...)...) }
	require.Contains(t, run("check", "--simulate=2"), "OK: 2 of 2 verified")
	require.Regexp(t, `version v?`+version+` `, run("--version"))
}

func needRoot(t *testing.T) {
	if os.Getuid() != 0 {
		t.Skip("this needs root")
	}
}

func only(t *testing.T, pattern string) string {
	paths, err := filepath.Glob(pattern)
	require.NoError(t, err)
	require.Len(t, paths, 1)
	return paths[0]
}

func TestPackages(t *testing.T) {
	apptest.Need(t, "nfpm", "dpkg", "rpm", "systemd-analyze", "systemd-sysusers")
	needRoot(t)
	t.Setenv("VERSION", version)
	dist, root := t.TempDir(), t.TempDir()
	apptest.Tool(t, "package/build.sh", dist)

	require.NoError(t, os.MkdirAll(root+"/var/lib/dpkg", 0o755))
	dpkg := func(args ...string) {
		apptest.Tool(t, "dpkg", append([]string{"--root=" + root, "--log=" + dist + "/log", "--force-script-chrootless,depends"}, args...)...)
	}
	dpkg("--install", only(t, dist+"/*.deb"))
	requireWorks(t, root+"/usr/bin/gpu-datapath-exporter")
	require.Contains(t, read(t, root+"/etc/passwd"), "gpu-datapath:")
	unit := strings.ReplaceAll(read(t, root+"/usr/lib/systemd/system/gpu-datapath-exporter.service"), "ExecStart=", "ExecStart="+root)
	unitFile := write(t, dist, "gpu-datapath-exporter.service", unit)
	require.NotContains(t, apptest.Finish(t, exec.Command("systemd-analyze", "verify", unitFile)).Stderr, "gpu-datapath")
	apptest.Tool(t, "systemd-analyze", "security", "--offline=true", "--threshold=30", unitFile)

	for file := range strings.FieldsSeq(apptest.Tool(t, "rpm", "--query", "--list", "--package", only(t, dist+"/*.rpm"))) {
		_, err := os.Stat(root + file)
		require.NoError(t, err, "the rpm has what the deb has")
	}
	dpkg("--purge", "gpu-datapath-exporter")
	require.NoFileExists(t, root+"/usr/bin/gpu-datapath-exporter")
}

func TestTheArm64Package(t *testing.T) {
	if runtime.GOARCH == "arm64" {
		t.Skip("TestPackages has built it")
	}
	apptest.Need(t, "nfpm", "dpkg", "aarch64-linux-gnu-gcc", "qemu-aarch64")
	t.Setenv("VERSION", version)
	t.Setenv("QEMU_LD_PREFIX", "/usr/aarch64-linux-gnu")
	dist, root := t.TempDir(), t.TempDir()
	apptest.Tool(t, "package/build.sh", dist, "arm64")
	apptest.Tool(t, "dpkg", "--extract", only(t, dist+"/*_arm64.deb"), root)
	// Under emulation it cannot start workers, so the code that differs on arm64 runs in its own tests.
	require.Contains(t, apptest.Tool(t, "qemu-aarch64", root+"/usr/bin/gpu-datapath-exporter", "--version"), "linux/arm64")
	apptest.Tool(t, "env", "GOARCH=arm64", "CGO_ENABLED=1", "CC=aarch64-linux-gnu-gcc", "go", "test", "-trimpath", "-exec=qemu-aarch64", "../internal/bar", "../kernels")
}

func TestTheImage(t *testing.T) {
	apptest.Need(t, "buildah", "apt-get", "bwrap")
	needRoot(t)
	t.Setenv("VERSION", version)
	stage, storage, image := t.TempDir(), t.TempDir(), filepath.Join(t.TempDir(), "image")
	// This machine stands in for the first stage's base image.
	apptest.Tool(t, "image/rootfs.sh", stage+"/rootfs")
	buildah := func(args ...string) string {
		return strings.TrimSpace(apptest.Tool(t, "buildah", append([]string{"--storage-driver=vfs", "--root=" + storage, "--runroot=" + storage}, args...)...))
	}
	_, steps, _ := strings.Cut(read(t, "../Containerfile"), "FROM scratch")
	lastStage := write(t, stage, "Containerfile", "FROM scratch"+strings.Replace(steps, "--from=build ", "", 1))
	buildah("build", "--isolation=chroot", "--tag=exporter", "--file="+lastStage, stage)
	buildah("push", "exporter", "oci-archive:"+image)
	archive, err := os.Stat(image)
	require.NoError(t, err)
	t.Logf("%.1f MB compressed", float64(archive.Size())/1e6)
	require.Less(t, archive.Size(), int64(40e6))

	root := buildah("mount", buildah("from", "--pull-never", "exporter"))
	inside := []string{"bwrap", "--ro-bind", root, "/", "--proc", "/proc", "--dev", "/dev", "--unshare-pid", "--cap-drop", "ALL"}
	for _, folder := range []string{"/proc", "/dev"} {
		require.NoError(t, os.MkdirAll(root+folder, 0o755))
	}
	requireWorks(t, append(inside, "/usr/bin/gpu-datapath-exporter")...)
	for library := range strings.FieldsSeq("libvulkan.so.1 libX11.so.6 libXext.so.6 libEGL.so.1") {
		path := strings.TrimPrefix(only(t, root+"/usr/lib/*/"+library), root)
		apptest.Tool(t, inside[0], append(inside[1:], strings.TrimPrefix(only(t, root+"/usr/lib/*-linux-gnu/ld-linux*"), root), "--list", path)...)
	}
}

func TestGoInstallFromAGitURL(t *testing.T) {
	apptest.Need(t, "git", "nfpm") // nfpm marks a machine that is set up for the slow release tests
	const module = "github.com/gpu-datapath/gpu-datapath-exporter"
	repository, home := t.TempDir(), t.TempDir()
	git := func(args ...string) {
		apptest.Tool(t, "git", append([]string{"--git-dir=" + repository, "--work-tree=" + apptest.Root(), "-c", "user.name=test", "-c", "user.email=test@localhost"}, args...)...)
	}
	git("init")
	git("add", "--", apptest.Root(), ":(top,exclude,glob).*/**")
	git("commit", "--message=release")
	git("tag", "v"+version)

	goEnv := strings.Fields(apptest.Tool(t, "go", "env", "GOMODCACHE", "GOPROXY"))
	install := exec.Command("go", "install", "-trimpath", "-modcacherw", module+"@v"+version)
	install.Dir, install.Env = home, append(os.Environ(),
		"GOBIN="+home, "GOMODCACHE="+home+"/modules", "GOPROXY=file://"+goEnv[0]+"/cache/download,"+goEnv[1], "GOPRIVATE="+module, "GOSUMDB=off",
		"GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url.file://"+repository+".insteadOf", "GIT_CONFIG_VALUE_0=https://"+module)
	output := apptest.Finish(t, install)
	require.Zero(t, output.Exit, output.Stderr)
	requireWorks(t, home+"/gpu-datapath-exporter")
}
