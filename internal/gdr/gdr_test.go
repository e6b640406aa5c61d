package gdr

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

const address = 0x7f00_0000_0000

func standIn(t *testing.T, flags ...string) string {
	path := filepath.Join(t.TempDir(), "libgdrapi.so.2")
	output, err := exec.CommandContext(t.Context(), "gcc", append(flags, "-shared", "-fPIC", "-Wall", "-Werror", "-o", path, "testdata/standin.c")...).CombinedOutput()
	require.NoError(t, err, string(output))
	return path
}

func open(t *testing.T, path string) *Library {
	library, err := Open(path, DeviceFile)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, library.Close())
		require.Zero(t, library.Call("standin_held"), "something is still pinned or mapped")
	})
	return library
}

func TestOldAndNewLibraries(t *testing.T) {
	require.EqualValues(t, 48, unsafe.Sizeof(info{}))
	for _, flags := range [][]string{nil, {"-DOLD"}} {
		mapping, err := open(t, standIn(t, flags...)).Map(address, 5*PageBytes)
		require.NoError(t, err)
		last := 5*PageBytes - 5
		require.NoError(t, mapping.Write(last, []byte("hello")))
		require.Equal(t, "hello", string(mapping.Window[last:]))
		mapping.Window.Store(1, []byte("world"))
		back := make([]byte, 5)
		require.NoError(t, mapping.Read(1, back))
		require.Equal(t, "world", string(back))
		require.NoError(t, mapping.Close())
	}
}

func TestEachFailureGivesItsErrnoAndReleasesAll(t *testing.T) {
	path := standIn(t)
	for failing, text := range map[string]string{
		"gdr_pin_buffer": "gdr_pin_buffer failed with errno 12 (ENOMEM", "gdr_map": "gdr_map failed with errno 22 (EINVAL",
		"gdr_get_info": "errno 5 (EIO", "address": "when asked for", "copy": "gdr_copy_to_mapping failed", "gdr_unmap": "gdr_unmap failed",
	} {
		t.Run(failing, func(t *testing.T) {
			t.Setenv("STANDIN_FAIL", failing)
			mapping, err := open(t, path).Map(address, PageBytes)
			if err == nil {
				err = errors.Join(mapping.Write(0, []byte{1}), mapping.Close())
			}
			require.ErrorContains(t, err, text)
			require.Equal(t, verdict.GDRCopyError, verdict.ProblemOf(err).Reason)
		})
	}
	_, err := open(t, path).Map(address+4096, PageBytes)
	require.ErrorContains(t, err, "EINVAL", "an address that is not aligned")
}

func TestWhyItDoesNotOpen(t *testing.T) {
	t.Setenv("STANDIN_FAIL", "gdr_open")
	path, deviceFile := standIn(t), filepath.Join(t.TempDir(), "gdrdrv")
	reason := func(library, deviceFile string) verdict.Reason {
		_, err := Open(library, deviceFile)
		return verdict.ProblemOf(err).Reason
	}
	require.Equal(t, verdict.NoGDRCopyLibrary, reason(path+".missing", deviceFile))
	require.Equal(t, verdict.NoGDRCopyLibrary, reason("libc.so.6", deviceFile))
	require.Equal(t, verdict.NoGDRDrv, reason(path, deviceFile))
	require.NoError(t, os.WriteFile(deviceFile, nil, 0o600))
	require.Equal(t, verdict.GDRCopyError, reason(path, deviceFile))

	// Root opens any file, so this thread, which ends with the test, looks as another user.
	runtime.LockOSThread()
	require.NoError(t, errors.Join(os.Chmod(deviceFile, 0), unix.Setfsuid(65534)))
	defer func() { require.NoError(t, unix.Setfsuid(os.Getuid())) }()
	require.Equal(t, verdict.GDRDrvPermission, verdict.ProblemOf(whyNotOpen(deviceFile)).Reason)
}
