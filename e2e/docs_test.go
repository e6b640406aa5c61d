package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gpu-datapath/gpu-datapath-exporter/exporter"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/apptest"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/inject"
	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
	"github.com/gpu-datapath/gpu-datapath-exporter/probes"
)

func readFile(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(apptest.Root(), path))
	require.NoError(t, err)
	return string(text)
}

// matches returns each different match of a pattern's group.
func matches(pattern, text string) (all []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		all = append(all, match[1])
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

// firstColumn returns the code words in the first column of a text's tables.
func firstColumn(text string) []string {
	return matches("`([^`]+)`", strings.Join(matches(`(?m)^\|([^|]+)\|`, text), " "))
}

func TestTheManualListsEveryMetricAndReason(t *testing.T) {
	series, statuses, _ := strings.Cut(readFile(t, "docs/metrics.md"), "## Statuses")
	var names, reasons []string
	for _, metric := range exporter.Metrics {
		names = append(names, strings.TrimPrefix(metric.Name, "gpu_datapath_"))
	}
	require.ElementsMatch(t, names, firstColumn(series))
	for _, reason := range verdict.Reasons() {
		reasons = append(reasons, "`"+string(reason.Status())+"` | `"+string(reason)+"`")
	}
	require.ElementsMatch(t, reasons, matches("(?m)^\\| (`\\w+` \\| `\\w+`)", statuses))
	require.Subset(t, names, matches(`gpu_datapath_(\w+)`, readFile(t, "deploy/alerts/rules.yaml")))
}

func TestTheManualListsEveryFlagProbeAndPath(t *testing.T) {
	var help strings.Builder
	for _, command := range []string{"serve", "check", "status", "clear"} {
		help.WriteString(apptest.Run(t, command, "--help").Stdout)
	}
	documented := append(firstColumn(readFile(t, "docs/operating.md")), "--version")
	require.Subset(t, documented, slices.Concat(matches(`(?m)^ +(--[\w.-]+)`, help.String()), inject.Kinds))

	page := readFile(t, "docs/probes.md")
	require.Subset(t, firstColumn(page), probes.Names())
	for _, path := range verdict.Paths {
		require.Contains(t, page, "`"+string(path)+"`")
	}
	require.Contains(t, readFile(t, "deploy/helm/gpu-datapath-exporter/values.schema.json"), `["`+strings.Join(probes.Names(), `", "`)+`"]`)
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, err := filepath.Glob("../docs/*.md")
	require.NoError(t, err)
	for _, page := range append(pages, "../README.md") {
		page = strings.TrimPrefix(page, "../")
		for _, link := range matches(`\]\(([^):]+)\)`, readFile(t, page)) {
			path, anchor, _ := strings.Cut(link, "#")
			target := page
			if path != "" {
				target = filepath.Join(filepath.Dir(page), path)
			}
			if text := readFile(t, target); anchor != "" {
				require.Regexp(t, `(?im)^#+ `+strings.ReplaceAll(anchor, "-", "[ -]")+`$`, text, "%s in %s", link, page)
			}
		}
	}
}
