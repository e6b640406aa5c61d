package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/node"
)

// usageError is a flag with a wrong value.
type usageError struct{ flag, value, advice string }

func (e usageError) Error() string { return fmt.Sprintf("--%s=%.80q: %s", e.flag, e.value, e.advice) }

// values reads flags as people type them, and keeps the first that is wrong.
type values struct{ err error }

func (v *values) refuse(flag, value, format string, args ...any) {
	if v.err == nil {
		v.err = usageError{flag, value, fmt.Sprintf(format, args...)}
	}
}

func normal(text string) string {
	return strings.ToLower(strings.TrimSpace(strings.Trim(strings.TrimSpace(text), ",")))
}

func items(lists []string) []string { return node.Items(strings.Join(lists, ",")) }

// choice returns one of the choices. An empty value is the first.
func (v *values) choice(flag, value string, choices ...string) string {
	chosen := strings.ReplaceAll(normal(value), "-", "_")
	if chosen == "" {
		return choices[0]
	}
	if !slices.Contains(choices, chosen) {
		v.refuse(flag, value, "use one of %s", strings.Join(choices, ", "))
		return choices[0]
	}
	return chosen
}

// number returns a whole number up to a limit. An empty value is 0.
func (v *values) number(flag, value string, most uint64) uint64 {
	if normal(value) == "" {
		return 0
	}
	number, err := strconv.ParseUint(normal(value), 10, 64)
	if err != nil || number > most {
		v.refuse(flag, value, "use a whole number from 0 to %d", most)
		return 0
	}
	return number
}

// duration takes Go's forms (1.5s) and Prometheus's (1d).
func (v *values) duration(flag, value string, fallback, least, most time.Duration) time.Duration {
	text := strings.Join(strings.Fields(normal(value)), "")
	if text == "" {
		return fallback
	}
	duration, err := time.ParseDuration(text)
	if long, longErr := model.ParseDuration(text); longErr == nil {
		duration, err = time.Duration(long), nil
	}
	if err != nil || duration < least || duration > most {
		v.refuse(flag, value, "use a duration with its unit, from %v to %v", model.Duration(least), model.Duration(most))
	}
	return duration
}

func (v *values) selectors(lists []string) (selectors []node.Selector) {
	for _, item := range items(lists) {
		selector, err := node.ParseSelector(item)
		if err != nil {
			v.refuse("gpus", item, "%v", err)
		}
		selectors = append(selectors, selector)
	}
	return selectors
}
