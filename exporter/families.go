package exporter

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"
)

// labels are names and values, alternating.
type labels []string

func (l labels) with(more ...string) labels { return slices.Concat(l, more) }

// families collects series. They are built directly, since a registry would
// hash and sort each again on every scrape.
type families struct {
	common labels
	byName map[string]*dto.MetricFamily
}

func (f families) add(metric *Metric, value float64, l labels) {
	family := f.byName[metric.Name]
	if family == nil {
		family = &dto.MetricFamily{Name: &metric.Name, Help: &metric.Help, Type: &metric.Type}
		f.byName[metric.Name] = family
	}
	series := &dto.Metric{}
	if metric.Type == dto.MetricType_COUNTER {
		series.Counter = &dto.Counter{Value: &value}
	} else {
		series.Gauge = &dto.Gauge{Value: &value}
	}
	for pair := range slices.Chunk(l.with(f.common...), 2) {
		series.Label = append(series.Label, &dto.LabelPair{Name: &pair[0], Value: new(strings.ToValidUTF8(pair[1], "?"))})
	}
	slices.SortFunc(series.Label, func(a, b *dto.LabelPair) int { return cmp.Compare(a.GetName(), b.GetName()) })
	family.Metric = append(family.Metric, series)
}

func (f families) addBool(metric *Metric, value bool, l labels) {
	if value {
		f.add(metric, 1, l)
	} else {
		f.add(metric, 0, l)
	}
}

// addTime leaves out what has not happened.
func (f families) addTime(metric *Metric, when time.Time, l labels) {
	if !when.IsZero() {
		f.add(metric, float64(when.UnixMilli())/1e3, l)
	}
}

func (f families) sorted() []*dto.MetricFamily {
	return slices.SortedFunc(maps.Values(f.byName), func(a, b *dto.MetricFamily) int { return cmp.Compare(a.GetName(), b.GetName()) })
}
