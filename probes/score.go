package probes

import (
	"slices"

	"github.com/gpu-datapath/gpu-datapath-exporter/internal/verdict"
)

// maxFaults bounds a result's evidence. Mismatches are counted past it.
const maxFaults = 8

// score gathers a result.
type score struct {
	verdict.Result
	faults      int
	failedPaths []verdict.Path
	// best is the fastest sample of each of Paths.
	best     map[verdict.Path]float64
	degraded *verdict.Problem
}

func (s *score) addFault(fault verdict.Fault) {
	s.add(&score{faults: 1, Result: verdict.Result{Mismatches: fault.Mismatches, Faults: []verdict.Fault{fault}}})
	s.failedPaths = append(s.failedPaths, fault.Path)
}

func (s *score) add(other *score) {
	s.faults += other.faults
	s.Mismatches += other.Mismatches
	s.VerifiedBytes += other.VerifiedBytes
	s.Faults = append(s.Faults, other.Faults[:min(len(other.Faults), maxFaults-len(s.Faults))]...)
}

func (s *score) cover(unit string, covered, of int) {
	i := slices.IndexFunc(s.Coverage, func(c verdict.Coverage) bool { return c.Unit == unit })
	if i < 0 {
		i, s.Coverage = len(s.Coverage), append(s.Coverage, verdict.Coverage{Unit: unit})
	}
	s.Coverage[i].Covered += uint64(covered)
	s.Coverage[i].Of += uint64(of)
}

// count adds one case to a coverage.
func (s *score) count(unit string, covered bool) {
	if covered {
		s.cover(unit, 1, 1)
	} else {
		s.cover(unit, 0, 1)
	}
}

// conclude ranks what happened: wrong data, then an error, then slowness.
func (s *score) conclude(err error) verdict.Result {
	s.Paths = slices.DeleteFunc(s.Paths, func(r verdict.Rate) bool { return slices.Contains(s.failedPaths, r.Path) })
	s.Latencies = slices.DeleteFunc(s.Latencies, func(l verdict.Latency) bool { return slices.Contains(s.failedPaths, l.Path) })
	switch {
	case s.faults > 0:
		s.Conclude(s.wrongData())
	case err != nil:
		s.Result = verdict.Result{}
		s.Conclude(verdict.ProblemOf(err))
	default:
		s.Conclude(s.degraded)
	}
	return s.Result
}

func (s *score) wrongData() *verdict.Problem {
	problem := verdict.Problemf(verdict.Mismatch, "%v", s.Faults[0])
	if s.Faults[0].Silent {
		problem.Reason = verdict.KernelNotRun
	}
	if s.faults > 1 {
		problem = verdict.Problemf(problem.Reason, "%d transfers failed, first %s", s.faults, problem.Detail)
	}
	switch s.Control {
	case verdict.Pass:
		problem.Detail += "; a copy staged through the host is right, which points at the link"
	case verdict.Fail:
		problem.Detail += "; a copy staged through the host is wrong too, which points at a GPU"
	}
	return problem
}
