// Package deploy tests what is shipped beside the binary, against the real components that take it.
package deploy

import (
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
	// So that a change to the program invalidates the test cache.
	_ "github.com/gpu-datapath/gpu-datapath-exporter/internal/cli"
)

func TestMain(m *testing.M) { os.Exit(apptest.Main(m)) }

func read(t testing.TB, path string) string {
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	return string(text)
}

// write makes a file in a folder, and returns its path.
func write(t testing.TB, dir, name, text string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// documents decodes a stream of YAML, or one JSON value.
func documents[T any](t testing.TB, text string) (all []T) {
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document T
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return all
		}
		require.NoError(t, err)
		all = append(all, document)
	}
}

func freeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer listener.Close()
	return listener.Addr().String()
}
