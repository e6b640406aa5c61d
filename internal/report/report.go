// Package report prints a check's outcome in each of its formats.
package report

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"github.com/prometheus/common/expfmt"

	"github.com/gpu-datapath/gpu-datapath-exporter/exporter"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/check"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

// Format is a way to print an outcome.
type Format string

// The formats.
const (
	Table      Format = "table"
	JSON       Format = "json"
	Lines      Format = "lines"
	Prometheus Format = "prometheus"
)

// Write prints an outcome. Formats with no room for prose leave the notes to stderr.
func Write(stdout, stderr io.Writer, format Format, o check.Outcome) error {
	if format == Table {
		_, err := io.WriteString(stdout, table(o))
		return err
	}
	if o.Exit != verdict.Healthy || o.Notes != nil {
		_, _ = io.WriteString(stderr, findings(o, false))
	}
	switch format {
	case JSON:
		return WriteJSON(stdout, document(o))
	case Lines:
		_, err := io.WriteString(stdout, lines(o))
		return err
	default:
		return metrics(stdout, o)
	}
}

// WriteJSON prints one indented object.
func WriteJSON(w io.Writer, value any) error {
	encoder := json.NewEncoder(w)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func document(o check.Outcome) any {
	return struct {
		Drill    bool             `json:"drill"`
		ExitCode verdict.Exit     `json:"exit_code"`
		Summary  string           `json:"summary"`
		Problem  *verdict.Problem `json:"problem,omitempty"`
		Notes    []string         `json:"notes,omitempty"`
		GPUs     []node.GPU       `json:"gpus"`
		Results  []verdict.Result `json:"results"`
		Latches  []verdict.Result `json:"latches,omitempty"`
	}{o.Drill != nil, o.Exit, o.Summary(), o.Problem, o.Notes, append([]node.GPU{}, o.GPUs...), append([]verdict.Result{}, o.Results...), o.Latches}
}

func metrics(w io.Writer, o check.Outcome) error {
	snapshot := exporter.Snapshot{
		View: o.State, Drill: o.Drill, ExpectGPUs: o.ExpectGPUs, Surveyed: time.Now(), Found: o.Survey.Answering(),
		Skips: map[verdict.Subject]verdict.Result{},
	}
	if o.Problem != nil && o.Problem.Reason != verdict.NoGPU {
		snapshot.DriverProblem = o.Problem
	}
	var selected []string
	for _, r := range o.Results {
		selected, snapshot.Probes = append(selected, r.UUID), append(snapshot.Probes, probes.Named(r.Probe))
		if r.Status == verdict.Skipped {
			snapshot.Skips[r.Subject] = r
		}
	}
	snapshot.State = snapshot.Only(selected)
	for _, family := range snapshot.Families() {
		if _, err := expfmt.MetricFamilyToText(w, family); err != nil {
			return err
		}
	}
	return nil
}

// text is output for terminals and grep.
type text struct{ strings.Builder }

// line adds one line. What a driver or a pod has named cannot break it, or steer a terminal.
func (t *text) line(format string, args ...any) {
	t.WriteString(OneLine(fmt.Sprintf(format, args...)) + "\n")
}

// OneLine replaces control characters, tabs apart, with spaces.
func OneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\t' {
			return ' '
		}
		return r
	}, text)
}
