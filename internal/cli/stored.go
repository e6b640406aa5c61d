package cli

import (
	"context"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/gpu-datapath/gpu-datapath-exporter/exporter"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/report"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

const (
	// lineWidth is node-problem-detector's default limit on a plugin's output.
	lineWidth      = 80
	minAge, maxAge = time.Second, 365 * 24 * time.Hour
)

// storedFlags are those of the commands that only use the state folder.
type storedFlags struct {
	StateDir string `placeholder:"PATH" help:"The state folder of serve and check. Required."`
	Drill    bool   `help:"Use what drills have stored, and not the real state."`
}

func (f storedFlags) folder(v *values) string {
	dir := strings.TrimSpace(f.StateDir)
	if dir == "" {
		v.refuse("state-dir", f.StateDir, "name the folder that serve or check writes to")
	}
	return state.Folder(dir, f.Drill)
}

type statusCommand struct {
	Stored storedFlags `embed:""`
	Format string      `placeholder:"line|json" help:"One line for node-problem-detector, or all the evidence."`
	MaxAge string      `placeholder:"${maxAge}" help:"Report unknown if nothing has updated the state for this long."`
}

func (c *statusCommand) run(context.Context) (verdict.Exit, error) {
	var v values
	folder, format := c.Stored.folder(&v), v.choice("format", c.Format, "line", "json")
	age := v.duration("max-age", c.MaxAge, exporter.MaxStateAge, minAge, maxAge)
	if v.err != nil {
		return verdict.Unknown, v.err
	}
	view := state.Open(folder).View()
	document := view.Document(c.Stored.Drill, time.Now(), age)
	var err error
	if format == "json" {
		err = report.WriteJSON(os.Stdout, document)
	} else if _, err = fmt.Printf("%.*s\n", lineWidth, report.OneLine(document.Summary)); view.Err != nil {
		err = view.Err
	}
	if err != nil {
		return document.ExitCode.Worse(verdict.Unknown), err
	}
	return document.ExitCode, nil
}

type clearCommand struct {
	Stored storedFlags `embed:""`
	GPUs   []string    `name:"gpus" placeholder:"UUID" help:"The GPUs to clear, by UUID, index or PCI address. Required."`
}

func (c *clearCommand) run(context.Context) (verdict.Exit, error) {
	var v values
	folder, selectors := c.Stored.folder(&v), v.selectors(c.GPUs)
	if len(selectors) == 0 {
		v.refuse("gpus", "", "name the GPUs to clear; `status --format=json` lists them")
	}
	if v.err != nil {
		return verdict.Unknown, v.err
	}
	// A mistyped folder must not be created.
	if _, err := os.Stat(folder); err != nil {
		return verdict.Unknown, fmt.Errorf("nothing is stored: %w", err)
	}
	done, err := state.Open(folder).Clear(selectors)
	if err != nil {
		return verdict.Unknown, err
	}
	for _, line := range done {
		if c.Stored.Drill {
			line = "DRILL " + line
		}
		fmt.Println(report.OneLine(line))
	}
	return verdict.Healthy, nil
}
