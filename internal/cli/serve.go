package cli

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/prometheus/common/version"
	"github.com/prometheus/exporter-toolkit/web"
	"golang.org/x/sync/errgroup"

	"github.com/gpu-datapath/gpu-datapath-exporter/exporter"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/allocation"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/state"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

const (
	defaultInterval, minInterval, maxInterval = 5 * time.Minute, 100 * time.Millisecond, 24 * time.Hour
	defaultAddress                            = ":10075"
	shutdownWait                              = time.Second
)

type serveCommand struct {
	ListenAddresses []string     `name:"web.listen-address" placeholder:":10075" help:"Addresses to serve on."`
	WebConfig       string       `name:"web.config.file" placeholder:"PATH" help:"TLS and basic auth, in Prometheus's web configuration format."`
	MetricsPath     string       `name:"web.telemetry-path" placeholder:"/metrics" help:"Path of the metrics."`
	Interval        string       `placeholder:"5m" help:"Time between rounds, from 100ms to 24h."`
	PauseFile       string       `placeholder:"PATH" help:"While this file exists, no GPU is touched."`
	KubeletSocket   string       `name:"kubelet.socket" placeholder:"PATH" help:"The kubelet's pod-resources socket; GPUs that pods hold are skipped."`
	AllocationDir   string       `placeholder:"PATH" help:"Folder in which a scheduler's prolog lists each job's GPUs, a file a job; they are skipped."`
	Probing         probingFlags `embed:""`
}

func (c *serveCommand) run(ctx context.Context) (verdict.Exit, error) {
	var v values
	p := c.Probing.read(&v, verdict.Standard)
	p.runner.Periodic = true
	config := exporter.Config{
		Runner: p.runner, Turns: p.turns, GPUs: p.gpus, ExpectGPUs: p.expectGPUs,
		Interval:  v.duration("interval", c.Interval, defaultInterval, minInterval, maxInterval),
		PauseFile: strings.TrimSpace(c.PauseFile),
		Allocations: allocation.Sources{
			KubeletSocket: strings.TrimPrefix(strings.TrimSpace(c.KubeletSocket), "unix://"),
			JobsDir:       strings.TrimSpace(c.AllocationDir),
		},
	}
	webFlags, metricsPath := c.web(&v)
	if v.err != nil {
		return verdict.Unknown, v.err
	}

	// This process is idle on every node of a fleet: a small heap matters, and hundreds of cores do not.
	debug.SetGCPercent(40)
	runtime.GOMAXPROCS(min(runtime.GOMAXPROCS(0), 2))

	log := p.runner.Log
	log.Info("Starting", "version", version.Version, "interval", config.Interval)
	if drill := p.runner.Drill(); drill != nil {
		log.Warn("This is a drill, and says nothing about real hardware", "flags", strings.Join(drill, " "))
	}
	config.Store = state.Open(p.stateDir)
	watcher := exporter.New(config)
	server := &http.Server{
		Handler:           exporter.Handler(watcher.Snapshot, metricsPath),
		ReadHeaderTimeout: 5 * time.Second, ReadTimeout: 10 * time.Second, WriteTimeout: 30 * time.Second, IdleTimeout: 2 * time.Minute,
		MaxHeaderBytes: 64 << 10, ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return watcher.Run(ctx) })
	group.Go(func() error {
		if err := web.ListenAndServe(server, webFlags, log); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	<-ctx.Done()
	patience, cancel := context.WithTimeout(context.Background(), shutdownWait)
	defer cancel()
	_ = server.Shutdown(patience) // a client that is slower than that is cut off at exit
	if err := group.Wait(); err != nil {
		return verdict.Unknown, err
	}
	log.Info("Stopped")
	return verdict.Healthy, nil
}

func (c *serveCommand) web(v *values) (flags *web.FlagConfig, metricsPath string) {
	addresses, configFile := items(c.ListenAddresses), strings.TrimSpace(c.WebConfig)
	if len(addresses) == 0 {
		addresses = []string{defaultAddress}
	}
	for _, address := range addresses {
		_, port, err := net.SplitHostPort(address)
		if _, portErr := net.LookupPort("tcp", port); err != nil || portErr != nil {
			v.refuse("web.listen-address", address, "use HOST:PORT or :PORT, as in %s", defaultAddress)
		}
	}
	if err := web.Validate(configFile); err != nil {
		v.refuse("web.config.file", configFile, "%v", err)
	}
	metricsPath = "/" + strings.TrimPrefix(cmp.Or(strings.TrimSpace(c.MetricsPath), "/metrics"), "/")
	if metricsPath == "/" || metricsPath == exporter.ResultsPath || metricsPath == exporter.HealthyPath || strings.ContainsAny(metricsPath, "?#% ") {
		v.refuse("web.telemetry-path", c.MetricsPath, "use a plain path other than /, %s and %s", exporter.ResultsPath, exporter.HealthyPath)
	}
	return &web.FlagConfig{WebListenAddresses: &addresses, WebSystemdSocket: new(false), WebConfigFile: &configFile}, metricsPath
}
