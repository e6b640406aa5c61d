package exporter

import (
	_ "embed"
	"fmt"
	"html/template"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/common/version"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

// pageFailures is how many recent failures the page shows; /results has all.
const pageFailures = 10

//go:embed page.html
var pageSource string

// Workers and checks are this binary too, and must not pay for the parsing.
var pageTemplate = sync.OnceValue(func() *template.Template { return template.Must(template.New("").Parse(pageSource)) })

// page is a snapshot as the status page shows it.
type page struct {
	*Snapshot
	state.Document
	now                  time.Time
	Version, MetricsLink string
}

// cell is a verdict in a table. Only a fresh pass has the class "pass".
type cell struct{ Class, Text, Note, Title string }

// bar is a bandwidth against its limit.
type bar struct {
	Rate, Limit, Class string
	Percent            int
}

func writePage(w http.ResponseWriter, s *Snapshot, metricsPath string) {
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", "default-src 'none'; style-src 'unsafe-inline'; img-src data:")
	now := time.Now()
	_ = pageTemplate().Execute(w, page{s, s.results(now).Document, now, version.Version, "." + metricsPath})
}

func (p page) DrillFlags() string { return strings.Join(p.Snapshot.Drill, " ") }

func (p page) ProbeNames() []string { return p.probeNames() }

func (p page) RecentFailures() []verdict.Result {
	return p.Failures[:min(len(p.Failures), pageFailures)]
}

// Banner is green only if every GPU has a fresh pass and is still being probed.
func (p page) Banner() cell {
	banner := cell{Class: "none", Text: strings.TrimPrefix(p.Summary, "DRILL ")}
	fresh := 0
	for _, gpu := range p.GPUs {
		if slices.ContainsFunc(p.ProbeNames(), func(probe string) bool { return p.Cell(probe, gpu.UUID).Class == "pass" }) {
			fresh++
		}
	}
	switch {
	case p.ExitCode == verdict.Unhealthy:
		banner.Class = "fail"
	case p.ExitCode == verdict.Unknown:
		banner.Class = "error"
	case p.DriverProblem == nil && !p.Surveyed.IsZero() && p.Found < p.ExpectGPUs:
		banner = cell{Class: "fail", Text: fmt.Sprintf("FAIL %d of %d expected GPUs found", p.Found, p.ExpectGPUs)}
	case fresh == len(p.GPUs):
		banner.Class = "pass"
	default:
		banner.Text = fmt.Sprintf("No known fault; %d of %d GPUs have a fresh pass", fresh, len(p.GPUs))
	}
	return banner
}

// Age says how long ago something was.
func (p page) Age(when time.Time) string {
	switch age := p.now.Sub(when); {
	case when.IsZero():
		return "never"
	case age < 2*time.Minute:
		return fmt.Sprintf("%.0f s ago", age.Seconds())
	case age < 2*time.Hour:
		return fmt.Sprintf("%.0f min ago", age.Minutes())
	case age < 48*time.Hour:
		return fmt.Sprintf("%.0f h ago", age.Hours())
	default:
		return fmt.Sprintf("%.0f days ago", age.Hours()/24)
	}
}

// Cell is a probe on a GPU: the worst of its own verdict and those of its pairs.
func (p page) Cell(probe, uuid string) cell {
	severity := []string{"pass", "none", "degraded", "error", "timeout", "fail"}
	cells := []cell{p.PairCell(probe, uuid, "")}
	for _, peer := range p.GPUs {
		cells = append(cells, p.PairCell(probe, uuid, peer.UUID))
	}
	if cells = slices.DeleteFunc(cells, func(c cell) bool { return c == untested }); len(cells) == 0 {
		return untested
	}
	return slices.MaxFunc(cells, func(a, b cell) int { return slices.Index(severity, a.Class) - slices.Index(severity, b.Class) })
}

var untested = cell{Class: "none", Text: "–"}

// PairCell is one subject. Bad news stands; good news turns grey when it is skipped or stale.
func (p page) PairCell(probe, uuid, peerUUID string) cell {
	subject := verdict.Subject{Probe: probe, UUID: uuid, PeerUUID: peerUUID}
	last := p.Records[subject].Verdict
	skip, skipped := p.skip(subject)
	switch {
	case last != nil && last.Status != verdict.Pass:
		return cell{string(last.Status), string(last.Status), string(last.Reason) + ", " + p.Age(last.Time), last.Message}
	case skipped && last != nil:
		return cell{"none", "skipped", string(skip.Reason) + ", passed " + p.Age(last.Time), skip.Message}
	case skipped:
		return cell{"none", "skipped", string(skip.Reason), skip.Message}
	case last == nil:
		return untested
	case p.now.Sub(last.Time) > p.staleAfter() || !p.Cards[uuid].Present || peerUUID != "" && !p.Cards[peerUUID].Present:
		return cell{"none", "stale", "passed " + p.Age(last.Time), ""}
	}
	passed := cell{"pass", "pass", p.Age(last.Time), ""}
	if i := slices.IndexFunc(last.Paths, func(r verdict.Rate) bool { return r.Path == verdict.PeerCopy }); i >= 0 {
		passed.Title = gigabytes(last.Paths[i].BytesPerSecond) + " GB/s"
	}
	return passed
}

// PairProbes lists the probes that have a matrix to show.
func (p page) PairProbes() []string {
	return slices.DeleteFunc(p.ProbeNames(), func(name string) bool { return !probes.Named(name).NeedsPeer || len(p.GPUs) < 2 })
}

// Paths lists the paths of single GPUs that have a bandwidth.
func (p page) Paths() []verdict.Path {
	return slices.DeleteFunc(slices.Clone(verdict.Paths), func(path verdict.Path) bool {
		return !slices.ContainsFunc(p.GPUs, func(gpu state.CardDocument) bool { return p.Bar(gpu.UUID, path) != nil })
	})
}

// Bar returns a GPU's bandwidth on a path, or nil.
func (p page) Bar(uuid string, path verdict.Path) *bar {
	for _, probe := range probes.All {
		last := p.Records[verdict.Subject{Probe: probe.Name, UUID: uuid}].Verdict
		if last == nil {
			continue
		}
		for _, rate := range last.Paths {
			if rate.Path != path {
				continue
			}
			b := &bar{Rate: gigabytes(rate.BytesPerSecond), Class: p.PairCell(probe.Name, uuid, "").Class}
			if rate.Limit > 0 {
				b.Limit, b.Percent = gigabytes(rate.Limit), min(int(100*rate.BytesPerSecond/rate.Limit), 100)
			}
			return b
		}
	}
	return nil
}

func gigabytes(bytes float64) string {
	if bytes >= 100e9 {
		return fmt.Sprintf("%.0f", bytes/1e9)
	}
	return fmt.Sprintf("%.1f", bytes/1e9)
}
