// Command dashboards writes the Grafana dashboards into the chart, where the JSON files beside it point.
package main

import (
	"encoding/json"
	"log"
	"os"
	"path/filepath"

	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

//go:generate go run .

// grafana10Schema is the version of the dashboard format in Grafana 10.0. Later releases migrate from it.
const grafana10Schema = 38

var dashboards = map[string]func() *dashboard.DashboardBuilder{"fleet.json": fleet, "node.json": node, "pairs.json": pairs}

func render(builder *dashboard.DashboardBuilder) ([]byte, error) {
	board, err := builder.Build()
	if err != nil {
		return nil, err
	}
	board.SchemaVersion = grafana10Schema
	board.Links[0].Placement = nil // the SDK's default folds links into a menu
	for i, item := range board.Panels {
		item.Panel.Id = new(uint32(i + 1))
	}
	text, err := json.MarshalIndent(board, "", "  ")
	return append(text, '\n'), err
}

func main() {
	for name, build := range dashboards {
		text, err := render(build())
		if err == nil {
			err = os.WriteFile(filepath.Join("../deploy/helm/gpu-datapath-exporter/dashboards", name), text, 0o644)
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}
