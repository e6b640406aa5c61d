package exporter

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	dto "github.com/prometheus/client_model/go"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

// The paths that are served beside the metrics.
const (
	ResultsPath = "/results"
	HealthyPath = "/-/healthy"
)

// MaxStateAge is how long a state may go without an update before its good news is unknown.
const MaxStateAge = 15 * time.Minute

// Handler serves snapshots. No request starts a probe or waits for one.
func Handler(snapshot func() *Snapshot, metricsPath string) http.Handler {
	routes := map[string]http.Handler{
		"/": http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { writePage(w, snapshot(), metricsPath) }),
		ResultsPath: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(snapshot().results(time.Now()))
		}),
		HealthyPath: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("Healthy\n")) }),
		metricsPath: promhttp.HandlerFor(newGatherer(snapshot), promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}),
	}
	// A map and not a ServeMux, in whose patterns a path from a flag would be syntax.
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		switch handler := routes[r.URL.Path]; {
		case handler == nil:
			http.NotFound(w, r)
		case r.Method != http.MethodGet && r.Method != http.MethodHead:
			w.Header().Set("Allow", "GET, HEAD")
			http.Error(w, "Only GET and HEAD are allowed", http.StatusMethodNotAllowed)
		default:
			handler.ServeHTTP(w, r)
		}
	})
}

// gatherer builds each snapshot's series once, and adds the process's own.
type gatherer struct {
	snapshot func() *Snapshot
	process  *prometheus.Registry

	mutex    sync.Mutex
	builtFor *Snapshot
	built    []*dto.MetricFamily
}

func newGatherer(snapshot func() *Snapshot) *gatherer {
	g := &gatherer{snapshot: snapshot, process: prometheus.NewRegistry()}
	common := prometheus.Labels{}
	if snapshot().Drill != nil {
		common["drill"] = "true"
	}
	prometheus.WrapRegistererWith(common, g.process).MustRegister(collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return g
}

func (g *gatherer) Gather() ([]*dto.MetricFamily, error) {
	own, err := g.process.Gather()
	g.mutex.Lock()
	defer g.mutex.Unlock()
	if current := g.snapshot(); current != g.builtFor {
		g.builtFor, g.built = current, current.Families()
	}
	return slices.Concat(g.built, own), err
}

// results is the state, with what the last attempts skipped.
type results struct {
	state.Document
	Paused  bool             `json:"paused"`
	Skipped []verdict.Result `json:"skipped"`
}

func (s *Snapshot) results(now time.Time) results {
	r := results{s.Document(s.Drill != nil, now, MaxStateAge), s.Paused, []verdict.Result{}}
	for subject := range s.Skips {
		if skip, skipped := s.skip(subject); skipped {
			r.Skipped = append(r.Skipped, skip)
		}
	}
	slices.SortFunc(r.Skipped, probes.CompareResults)
	return r
}
