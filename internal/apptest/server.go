package apptest

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
)

// Daemon is a process that runs until its test ends.
type Daemon struct {
	*exec.Cmd
	t       testing.TB
	logPath string
	exited  chan struct{}
}

// Start runs a command in the background. Its log is shown if the test fails.
func Start(t testing.TB, command *exec.Cmd) *Daemon {
	d := &Daemon{command, t, filepath.Join(t.TempDir(), "log"), make(chan struct{})}
	log, err := os.Create(d.logPath)
	require.NoError(t, err)
	defer log.Close()
	command.Stdout, command.Stderr = log, log
	require.NoError(t, command.Start())
	go func() {
		_ = command.Wait()
		close(d.exited)
	}()
	t.Cleanup(func() {
		if d.Stop(); t.Failed() {
			log := d.Log()
			t.Logf("%v said:\n%s", command, log[max(len(log)-4000, 0):])
		}
	})
	return d
}

// Log returns all that the process has printed.
func (d *Daemon) Log() string {
	log, err := os.ReadFile(d.logPath)
	require.NoError(d.t, err)
	return string(log)
}

// Exited reports whether the process has ended.
func (d *Daemon) Exited() bool {
	select {
	case <-d.exited:
		return true
	default:
		return false
	}
}

// Stop sends SIGTERM, and returns the exit code.
func (d *Daemon) Stop() int {
	_ = d.Process.Signal(syscall.SIGTERM)
	Eventually(d.t, "the process to end", d.Exited)
	return d.ProcessState.ExitCode()
}

// Server is a running `serve`.
type Server struct {
	*Daemon
	Address string
}

// Serve starts `serve` on a free loopback port. Unless args say otherwise, its rounds follow each other quickly.
func Serve(t testing.TB, args ...string) Server {
	return Listening(t, Command([]string{"GPU_DATAPATH_WEB_LISTEN_ADDRESS=127.0.0.1:0", "GPU_DATAPATH_INTERVAL=200ms"}, args...))
}

// Listening starts a command that serves, and waits for its address.
func Listening(t testing.TB, command *exec.Cmd) Server {
	s := Server{Daemon: Start(t, command)}
	Eventually(t, "the server to listen", func() bool {
		require.False(t, s.Exited())
		if match := regexp.MustCompile(`"Listening on"[ ,]"?address(?:=|":")([0-9.:]+)`).FindStringSubmatch(s.Log()); match != nil {
			s.Address = match[1]
		}
		return s.Address != ""
	})
	return s
}

// Get returns the body at a URL, which must answer 200.
func Get(t testing.TB, url string) string {
	t.Helper()
	response, err := http.Get(url)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.StatusCode, string(body))
	return string(body)
}

// Get returns the body at a path.
func (s Server) Get(path string) string { return Get(s.t, "http://"+s.Address+path) }

// Scrape returns the metrics.
func (s Server) Scrape() Scrape { return ParseScrape(s.t, s.Get("/metrics")) }

// Await waits for a selector to match one series with a value, and returns that scrape.
func (s Server) Await(selector string, value float64) (scrape Scrape) {
	s.t.Helper()
	Eventually(s.t, selector, func() bool {
		scrape = s.Scrape()
		return slices.Equal(scrape.Values(selector), []float64{value})
	})
	return scrape
}

// AwaitChange waits until the first series of a selector has changed some times, and returns that scrape.
func (s Server) AwaitChange(selector string, times int) Scrape {
	s.t.Helper()
	scrape := s.Scrape()
	for range times {
		before := scrape.Values(selector)
		Eventually(s.t, selector+" to change", func() bool {
			scrape = s.Scrape()
			return !slices.Equal(scrape.Values(selector), before)
		})
	}
	return scrape
}

// Scrape is the series of one answer.
type Scrape model.Vector

// ParseScrape reads the text format, and refuses a series that is there twice.
func ParseScrape(t testing.TB, text string) (scrape Scrape) {
	t.Helper()
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	require.NoError(t, err)
	seen := map[model.Fingerprint]bool{}
	for _, family := range families {
		samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, family)
		require.NoError(t, err)
		for _, sample := range samples {
			require.False(t, seen[sample.Metric.Fingerprint()], "%v is there twice", sample.Metric)
			seen[sample.Metric.Fingerprint()] = true
		}
		scrape = append(scrape, samples...)
	}
	return scrape
}

// Values returns the values of the series that match "NAME LABEL=VALUE ...", where the name has no prefix.
func (s Scrape) Values(selector string) (values []float64) {
	words := strings.Fields(selector)
	words[0] = "__name__=gpu_datapath_" + words[0]
	for _, sample := range s {
		if !slices.ContainsFunc(words, func(word string) bool {
			label, value, _ := strings.Cut(word, "=")
			return string(sample.Metric[model.LabelName(label)]) != value
		}) {
			values = append(values, float64(sample.Value))
		}
	}
	return values
}
