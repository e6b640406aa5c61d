package exporter

import (
	"fmt"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// brokenSurveys in a row rule out a passing error.
const brokenSurveys = 3

// driverWatch notices a driver that worked and that this container can no longer use.
type driverWatch struct {
	worked bool
	broken int
	// fatal is set when the process should exit. Its successor has never seen
	// the driver work, and so stays up: there is no crash loop.
	fatal error
}

func (w *driverWatch) observe(problem *verdict.Problem) {
	w.worked = w.worked || problem == nil
	if problem == nil || problem.Reason != verdict.DeviceAccessLost && problem.Reason != verdict.DriverMismatch {
		w.broken = 0
		return
	}
	if w.broken++; w.worked && w.broken >= brokenSurveys {
		w.fatal = fmt.Errorf("exiting once, so that a new container gets the driver afresh: %w", problem)
	}
}
