package main

import (
	"strconv"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
	"github.com/grafana/grafana-foundation-sdk/go/prometheus"
	"github.com/grafana/grafana-foundation-sdk/go/stat"
	"github.com/grafana/grafana-foundation-sdk/go/table"
	"github.com/grafana/grafana-foundation-sdk/go/timeseries"
)

const (
	grey   = "#8e8e8e"
	green  = "green"
	yellow = "yellow"
	orange = "orange"
	red    = "red"
)

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

func board(uid, title, description string) *dashboard.DashboardBuilder {
	const tag = "gpu-datapath"
	return dashboard.NewDashboardBuilder("GPU datapaths / "+title).Uid(tag+"-"+uid).Description(description).
		Tags([]string{tag}).Time("now-24h", "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("GPU datapaths").Type(dashboard.DashboardLinkTypeDashboards).Tags([]string{tag}).IncludeVars(true).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus"))
}

func nodeVariable() *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder("node").Label("Node").Datasource(datasource).
		Query(dashboard.StringOrMap{String: new("label_values(gpu_datapath_build_info, node)")}).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc)
}

// scale colours values. What is under its first step, or has no value, is grey.
type scale struct {
	steps []step
	// named is set if the steps are codes, shown by their names.
	named bool
}

type step struct {
	from        float64
	color, name string
}

var (
	plain       = scale{steps: []step{{0, "text", ""}}}
	zeroIsGood  = scale{steps: []step{{0, green, ""}, {1, red, ""}}}
	zeroIsUsual = scale{steps: []step{{0, green, ""}, {1, yellow, ""}}}
	shareScale  = scale{steps: []step{{0, red, ""}, {0.5, yellow, ""}, {0.6, green, ""}}}
)

func (s scale) apply(config *dashboard.FieldConfig) {
	steps, names := []dashboard.Threshold{{Color: grey}}, map[string]dashboard.ValueMappingResult{}
	for _, step := range s.steps {
		steps = append(steps, dashboard.Threshold{Value: &step.from, Color: step.color})
		names[strconv.FormatFloat(step.from, 'f', -1, 64)] = dashboard.ValueMappingResult{Text: &step.name, Color: &step.color}
	}
	config.Color = &dashboard.FieldColor{Mode: dashboard.FieldColorModeIdThresholds}
	config.Thresholds = &dashboard.ThresholdsConfig{Mode: dashboard.ThresholdsModeAbsolute, Steps: steps}
	config.Mappings = []dashboard.ValueMapping{{SpecialValueMap: &dashboard.SpecialValueMap{
		Type: dashboard.MappingTypeSpecialValue,
		Options: dashboard.DashboardSpecialValueMapOptions{
			Match: dashboard.SpecialValueMatchNullAndNan, Result: dashboard.ValueMappingResult{Text: new("no data"), Color: new(grey)},
		},
	}}}
	if s.named {
		config.Mappings = append(config.Mappings, dashboard.ValueMapping{ValueMap: &dashboard.ValueMap{Type: dashboard.MappingTypeValueToText, Options: names}})
	}
}

// panel is what all kinds of panel have in common. Each row's widths add up to 24.
type panel struct {
	title, description, unit string
	width, height            uint32
	scale                    scale
	// query has "@" for the metrics' prefix.
	query string
	kind  cog.Builder[dashboard.Panel]
}

// Build implements cog.Builder.
func (p panel) Build() (dashboard.Panel, error) {
	built, err := p.kind.Build()
	if err != nil {
		return built, err
	}
	built.Title, built.Description, built.Datasource = &p.title, &p.description, &datasource
	built.GridPos = &dashboard.GridPos{W: p.width, H: p.height}
	built.FieldConfig.Defaults.Unit = &p.unit
	if p.scale.steps != nil {
		p.scale.apply(&built.FieldConfig.Defaults)
	}
	return built, nil
}

func (p panel) target() *prometheus.DataqueryBuilder {
	return prometheus.NewDataqueryBuilder().RefId("A").Datasource(datasource).Expr(strings.ReplaceAll(p.query, "@", "gpu_datapath_"))
}

// number shows one value.
func (p panel) number() panel {
	p.height = 4
	p.kind = stat.NewPanelBuilder().WithTarget(p.target().Instant()).NoValue("no data").
		Orientation(common.VizOrientationAuto).GraphMode(common.BigValueGraphModeNone).ColorMode(common.BigValueColorModeValue).
		ReduceOptions(common.NewReduceDataOptionsBuilder().Calcs([]string{"lastNotNull"}))
	return p
}

// history shows series over time.
func (p panel) history(legend string) panel {
	p.kind = timeseries.NewPanelBuilder().WithTarget(p.target().Range().LegendFormat(legend)).NoValue("no data").Min(0).
		Tooltip(common.NewVizTooltipOptionsBuilder().Mode(common.TooltipDisplayModeMulti).Sort(common.SortOrderAscending)).
		Legend(common.NewVizLegendOptionsBuilder().ShowLegend(true).DisplayMode(common.LegendDisplayModeList).Placement(common.LegendPlacementBottom))
	return p
}

func (p panel) table() *table.PanelBuilder {
	return table.NewPanelBuilder().WithTarget(p.target().Instant().Format(prometheus.PromQueryFormatTable)).ShowHeader(true)
}

func properties(values ...any) (all []dashboard.DynamicConfigValue) {
	for i := 0; i < len(values); i += 2 {
		all = append(all, dashboard.DynamicConfigValue{Id: values[i].(string), Value: values[i+1]})
	}
	return all
}

// asText keeps a label that looks like a number from being formatted or coloured as the panel's value.
var asText = properties("unit", "string", "mappings", []any{}, "custom.cellOptions", map[string]string{"type": "auto"})

// list shows a row for each series, with labels in the order given and then the value, if it has a name.
func (p panel) list(valueName string, highestFirst bool, labels ...string) panel {
	order := map[string]int{"Value": len(labels)}
	for i, label := range labels {
		order[label] = i
	}
	builder := p.table().Filterable(true).
		WithTransformation(dashboard.DataTransformerConfig{Id: "organize", Options: map[string]any{
			"excludeByName": map[string]bool{"Time": true, "Value": valueName == ""},
			"indexByName":   order, "renameByName": map[string]string{"Value": valueName},
		}}).
		OverrideByFieldType("string", asText).
		OverrideByName("node", properties("links", []map[string]string{{
			"title": "Open this node",
			"url":   "/d/gpu-datapath-node?var-node=${__value.raw:percentencode}&${datasource:queryparam}&${__url_time_range}",
		}}))
	if valueName != "" {
		builder.OverrideByName(valueName, properties("custom.cellOptions", map[string]string{"type": "color-text"})).
			SortBy([]cog.Builder[common.TableSortByFieldState]{common.NewTableSortByFieldStateBuilder().DisplayName(valueName).Desc(highestFirst)})
	}
	p.kind = builder
	return p
}

// matrix shows a coloured cell for each GPU and each value of a label.
func (p panel) matrix(column string) panel {
	cells := "color-background"
	if p.scale.steps[0].color == "text" {
		cells = "color-text"
	}
	p.kind = p.table().Align(common.FieldTextAlignmentCenter).MinWidth(70).
		WithTransformation(dashboard.DataTransformerConfig{Id: "sortBy", Options: map[string]any{"sort": []map[string]string{{"field": column}}}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "groupingToMatrix", Options: map[string]string{
			"rowField": "gpu", "columnField": column, "valueField": "Value", "emptyValue": "null",
		}}).
		WithTransformation(dashboard.DataTransformerConfig{Id: "sortBy", Options: map[string]any{"sort": []map[string]string{{"field": `gpu\` + column}}}}).
		OverrideByRegexp(".*", properties("custom.cellOptions", map[string]string{"type": cells})).
		OverrideByName(`gpu\`+column, asText)
	return p
}
