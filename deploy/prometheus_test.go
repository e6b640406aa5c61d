package deploy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
)

type rule struct {
	Alert, Record, Expr string
	Labels, Annotations map[string]string
}

type ruleFile struct {
	Groups []struct{ Rules []rule }
}

func rules(t testing.TB) (all []rule) {
	for _, group := range documents[ruleFile](t, read(t, "alerts/rules.yaml"))[0].Groups {
		all = append(all, group.Rules...)
	}
	return all
}

// dashboardQueries returns each panel's query, by dashboard and title.
func dashboardQueries(t testing.TB, pattern string) map[string]string {
	type board struct {
		Panels []struct {
			Title   string
			Targets []struct{ Expr string }
		}
	}
	paths, err := filepath.Glob("../dashboards/" + pattern + ".json")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	queries := map[string]string{}
	for _, path := range paths {
		for _, panel := range documents[board](t, read(t, path))[0].Panels {
			queries[filepath.Base(path)+": "+panel.Title] = panel.Targets[0].Expr
		}
	}
	return queries
}

// prometheus is a real server's base URL.
type prometheus string

// startPrometheus scrapes targets, given by node name, with the data folder in dir.
func startPrometheus(t testing.TB, dir, settings string, targets map[string]string) prometheus {
	apptest.Need(t, "prometheus")
	config := []byte(settings + "\nscrape_configs:\n- job_name: gpu-datapath-exporter\n  static_configs:\n")
	for node, address := range targets {
		config = fmt.Appendf(config, "  - {targets: [%q], labels: {node: %q, __param_node: %[2]q}}\n", address, node)
	}
	address := freeAddress(t)
	apptest.Start(t, exec.Command("prometheus", "--config.file="+write(t, dir, "prometheus.yaml", string(config)),
		"--web.listen-address="+address, "--storage.tsdb.path="+filepath.Join(dir, "data")))
	awaitReady(t, address)
	return prometheus("http://" + address)
}

func awaitReady(t testing.TB, address string) {
	apptest.Eventually(t, address, func() bool {
		response, err := http.Get("http://" + address + "/-/ready")
		return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
	})
}

func (p prometheus) query(t testing.TB, query string) model.Vector {
	var answer struct{ Data struct{ Result model.Vector } }
	require.NoError(t, json.NewDecoder(strings.NewReader(apptest.Get(t, string(p)+"/api/v1/query?query="+url.QueryEscape(query)))).Decode(&answer))
	return answer.Data.Result
}
